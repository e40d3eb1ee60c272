if(CMAKE_CROSSCOMPILING)  # The installed GoogleTest is the host's, so build Debian's source.
  add_subdirectory(/usr/src/googletest googletest EXCLUDE_FROM_ALL)
else()
  find_package(GTest REQUIRED)
endif()

# One program per folder. Tests compile without optimisation, which halves their build time.
file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC . ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(test_support PUBLIC twite GTest::gmock GTest::gtest_main)
target_compile_options(test_support PUBLIC -O0 -fPIC)
target_precompile_headers(test_support PRIVATE ${TWITE_COMMON_HEADERS} <gmock/gmock.h>)

foreach(folder IN ITEMS base ir ops passes cpu opencl runtime library compiler c)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  if(sources)
    add_executable(${folder}_test ${sources})
    target_precompile_headers(${folder}_test REUSE_FROM test_support)
    set_target_properties(${folder}_test PROPERTIES POSITION_INDEPENDENT_CODE OFF)
    target_link_libraries(${folder}_test PRIVATE test_support)
    add_test(NAME ${folder} COMMAND ${folder}_test)
  endif()
endforeach()
target_sources(library_test PRIVATE opencl/driver_leaks.cpp)
target_sources(c_test PRIVATE $<TARGET_OBJECTS:twite_c_objects>)

add_executable(nnstreamer_client c/nnstreamer_client.c)
target_link_libraries(nnstreamer_client PRIVATE twite::nnfw)

add_test(NAME page_alignment
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/base/page-alignment ${CMAKE_READELF} ${PROJECT_BINARY_DIR})
add_test(NAME libc_symbols
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/base/libc-symbols ${CMAKE_NM} $<TARGET_FILE:twite>)
