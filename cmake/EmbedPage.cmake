# Writes to OUTPUT a definition of twite::explain::page_template(): FOLDER's page, style and script,
# with the layout library from DAGRE and its licence notices.

# The source expression by which a Content-Security-Policy allows this text: its hash, in base 64.
function(policy_source variable text)
  set(digits ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/)
  string(SHA256 hash "${text}")
  foreach(start RANGE 0 63 3)
    string(SUBSTRING ${hash}00 ${start} 3 bits)
    foreach(part IN ITEMS ">> 6" "& 63")
      math(EXPR index "0x${bits} ${part}")
      string(SUBSTRING ${digits} ${index} 1 digit)
      string(APPEND encoded ${digit})
    endforeach()
  endforeach()
  string(SUBSTRING ${encoded} 0 43 encoded)
  set(${variable} "'sha256-${encoded}='" PARENT_SCOPE)
endfunction()

file(READ ${DAGRE}/dagre.js source)
string(REGEX MATCHALL "/\\*+\n[ *]*(Copyright|@license)([^*]+|\\*[^/])*\\*/" notices "${source}")
if(NOT notices)
  message(FATAL_ERROR "${DAGRE}/dagre.js has no licence notice")
endif()
file(READ ${DAGRE}/dagre.min.js library)
file(READ ${FOLDER}/page.js script)
file(READ ${FOLDER}/page.css style)
file(READ ${FOLDER}/page.html page)
set(script "\n${notices}\n${library};\n${script}")
policy_source(script_source "${script}")
policy_source(style_source "${style}")
string(CONFIGURE "${page}" page @ONLY)
file(WRITE ${OUTPUT} "#include <string_view>
namespace twite::explain {
std::string_view page_template() { return R\"page(${page})page\"; }
}
")
