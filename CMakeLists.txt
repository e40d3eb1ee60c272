cmake_minimum_required(VERSION 3.22)
project(twite VERSION 0.1.0 DESCRIPTION "Compiles and runs neural networks" LANGUAGES C CXX)

option(TWITE_BUILD_CLI "Build the twite command" ON)
option(TWITE_BUILD_PYTHON "Build the Python package" OFF)
option(TWITE_BUILD_TESTS "Build the tests" OFF)
option(TWITE_BUILD_FUZZERS "Build the libFuzzer targets; see the fuzz preset" OFF)
option(TWITE_WARNINGS_AS_ERRORS "Stop at the first warning" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

# Integer results are defined by separate f32 multiplies and adds, so none may be contracted.
add_compile_options(-ffp-contract=off -ffunction-sections -fdata-sections)
# Public symbols are called directly, and are weak so that the installed archive can hold them.
add_compile_options(-fno-semantic-interposition $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-fno-gnu-unique>)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)
add_link_options(-Wl,--gc-sections)

# Clang 19 warns of libstdc++ 12's own std::stable_sort.
add_compile_options($<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations>)

# Android has pages of 16 KB, and some arm64 servers of 64 KB.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64")
  add_link_options(-Wl,-z,max-page-size=65536,-z,common-page-size=16384)
else()
  add_link_options(-Wl,-z,max-page-size=16384,-z,common-page-size=16384)
endif()

# Kernels take as ptrdiff_t what steps work out in 64 bits. Those are places in a tensor, in scratch
# or in packed weights, whose sizes have been checked to fit (base/sizes.h).
if(CMAKE_SIZEOF_VOID_P EQUAL 4)
  add_compile_options(-Wno-narrowing)
  add_compile_definitions(_FILE_OFFSET_BITS=64)
endif()

if(TWITE_WARNINGS_AS_ERRORS)
  add_compile_options(-Werror)
endif()

include(cmake/Dependencies.cmake)
include(cmake/SharedLibrary.cmake)

add_subdirectory(src)
add_subdirectory(c)
add_subdirectory(compat/nnfw)
if(PROJECT_IS_TOP_LEVEL)
  add_subdirectory(package)
endif()
if(TWITE_BUILD_CLI OR TWITE_BUILD_PYTHON)
  add_subdirectory(zip)
endif()
if(TWITE_BUILD_CLI)
  add_subdirectory(cli)
endif()
if(TWITE_BUILD_PYTHON)
  add_subdirectory(python)
endif()
if(TWITE_BUILD_TESTS OR TWITE_BUILD_FUZZERS)
  add_subdirectory(tests/fuzz)
endif()
if(TWITE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(examples)
  add_subdirectory(bench/micro)
endif()
