# Finds what the build needs, and names the Debian package of whatever is missing.

# Defines `target` for a header-only library. The compiler may belong to another architecture,
# so the host's folder is searched last.
function(twite_find_headers target header package)
  find_path(${target}_INCLUDE_DIR ${header} NO_CMAKE_FIND_ROOT_PATH)
  if(NOT ${target}_INCLUDE_DIR)
    message(FATAL_ERROR "${header} is missing: apt-get install ${package}")
  endif()
  add_library(${target} INTERFACE IMPORTED GLOBAL)
  target_compile_options(${target} INTERFACE -idirafter${${target}_INCLUDE_DIR})
endfunction()

# Links a library that is not header-only, and defines the macro `option`, if that is on. Such
# options are on by default unless the build is for another architecture.
function(twite_use_library target option library header package)
  if(NOT ${option})
    return()
  endif()
  twite_find_headers(twite_${library} ${header} ${package})
  find_library(twite_${library}_LIBRARY ${library})
  if(NOT twite_${library}_LIBRARY)
    message(FATAL_ERROR "lib${library} is missing: apt-get install ${package}")
  endif()
  target_link_libraries(${target} PRIVATE twite_${library} ${twite_${library}_LIBRARY})
  target_compile_definitions(${target} PRIVATE ${option})
endfunction()
string(COMPARE EQUAL "${CMAKE_CROSSCOMPILING}" FALSE TWITE_IS_NATIVE)

twite_find_headers(twite_fmt fmt/format.h libfmt-dev)
twite_find_headers(twite_xxhash xxhash.h libxxhash-dev)
twite_find_headers(twite_flatbuffers flatbuffers/flatbuffers.h libflatbuffers-dev)
twite_find_headers(twite_protozero protozero/pbf_reader.hpp libprotozero-dev)
twite_find_headers(twite_json nlohmann/json.hpp nlohmann-json3-dev)
twite_find_headers(twite_opencl CL/cl.h opencl-c-headers)

find_package(Threads REQUIRED)

find_program(TWITE_FLATC flatc NO_CMAKE_FIND_ROOT_PATH)
if(NOT TWITE_FLATC)
  message(FATAL_ERROR "flatc is missing: apt-get install flatbuffers-compiler")
endif()

find_path(TWITE_DAGRE dagre.min.js NO_CMAKE_FIND_ROOT_PATH
  PATHS /usr/lib/python3/dist-packages/xstatic/pkg/dagre/data)
if(NOT TWITE_DAGRE)
  message(FATAL_ERROR "dagre.min.js is missing: apt-get install python3-xstatic-dagre")
endif()

# Code that runs once per load, not once per inference, is compiled small: it builds in half the
# time and keeps the library small.
set(TWITE_COLD_OPTIONS $<$<CONFIG:Release>:-Os> $<$<CONFIG:Debug>:-O0>)

# Parsing these is half the work of compiling a typical source, so they are precompiled.
set(TWITE_COMMON_HEADERS
  <algorithm> <array> <cmath> <map> <numeric> <unordered_map> <unordered_set> <twite/graph.h>)

find_program(TWITE_CCACHE ccache)
if(TWITE_CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${TWITE_CCACHE})
endif()
