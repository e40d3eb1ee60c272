# Writes to OUTPUT a definition of twite::opencl::template_text(), for the files in TEMPLATES.
set(cases "")
foreach(template IN LISTS TEMPLATES)
  cmake_path(GET template STEM name)
  file(READ ${template} text)
  string(APPEND cases "if (name == \"${name}\") return R\"template(${text})template\";\n")
endforeach()
file(WRITE ${OUTPUT} "#include <string_view>
namespace twite::opencl {
std::string_view template_text(std::string_view name) {
${cases}return {};
}
}
")
