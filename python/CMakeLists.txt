set(Python_FIND_UNVERSIONED_NAMES FIRST)  # The python3 on the PATH, as a shell would find it.
find_package(Python 3.10 COMPONENTS Interpreter Development.Module)
if(NOT Python_FOUND)
  message(FATAL_ERROR "Python 3.10 or later, with headers, is missing: apt-get install python3-dev")
endif()

# Sets `variable` to a folder that an installed Python package reports.
function(twite_ask_python variable package call)
  execute_process(COMMAND ${Python_EXECUTABLE} -c "import ${package}; print(${package}.${call})"
    OUTPUT_VARIABLE folder OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  if(NOT folder)
    message(FATAL_ERROR "${package} is missing: ${Python_EXECUTABLE} -m pip install ${package}")
  endif()
  set(${variable} ${folder} PARENT_SCOPE)
endfunction()

twite_ask_python(nanobind_DIR nanobind "cmake_dir()")
twite_ask_python(numpy_headers numpy "get_include()")
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(twite_python NOMINSIZE NB_SUPPRESS_WARNINGS
  arrays.cpp compiler.cpp explain.cpp library.cpp module.cpp session.cpp)
target_compile_options(twite_python PRIVATE ${TWITE_COLD_OPTIONS})
target_include_directories(twite_python SYSTEM PRIVATE ${numpy_headers})
target_link_libraries(twite_python PRIVATE twite twite_zip)
target_link_options(twite_python PRIVATE LINKER:--exclude-libs,ALL)

# The package is staged, so that this build folder on PYTHONPATH imports it.
set(stage ${CMAKE_CURRENT_BINARY_DIR}/twite)
set_target_properties(twite_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${stage})
file(MAKE_DIRECTORY ${stage})
file(GLOB package_files CONFIGURE_DEPENDS twite/*.py twite/*.pyi twite/py.typed)
foreach(file IN LISTS package_files)
  cmake_path(GET file FILENAME name)
  file(CREATE_LINK ${file} ${stage}/${name} SYMBOLIC)
endforeach()

if(SKBUILD)
  install(TARGETS twite_python DESTINATION twite COMPONENT wheel EXCLUDE_FROM_ALL)
endif()
