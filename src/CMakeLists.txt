file(GLOB hot_sources CONFIGURE_DEPENDS
  base/*.cpp ops/*.cpp runtime/*.cpp quantize/*.cpp backends/*.cpp backends/reference/*.cpp)
file(GLOB_RECURSE cold_sources CONFIGURE_DEPENDS ir/*.cpp formats/*.cpp passes/*.cpp library/*.cpp
  ops/layers/*.cpp backends/opencl/*.cpp convert/*.cpp explain/*.cpp)
set_source_files_properties(runtime/version.cpp PROPERTIES
  COMPILE_DEFINITIONS TWITE_VERSION="${PROJECT_VERSION}" SKIP_PRECOMPILE_HEADERS ON)

set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
file(GLOB_RECURSE schemas CONFIGURE_DEPENDS formats/*.fbs)
foreach(schema IN LISTS schemas)
  cmake_path(GET schema STEM name)
  add_custom_command(
    OUTPUT ${generated}/${name}_generated.h
    COMMAND ${TWITE_FLATC} --cpp --scoped-enums --no-warnings -o ${generated} ${schema}
    DEPENDS ${schema})
  list(APPEND schema_headers ${generated}/${name}_generated.h)
endforeach()

file(GLOB templates CONFIGURE_DEPENDS backends/opencl/kernels/*.cl)
add_custom_command(
  OUTPUT ${generated}/templates.cpp
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=${generated}/templates.cpp "-DTEMPLATES=${templates}"
    -P ${PROJECT_SOURCE_DIR}/cmake/EmbedTemplates.cmake
  DEPENDS ${templates} ${PROJECT_SOURCE_DIR}/cmake/EmbedTemplates.cmake
  COMMENT "Embedding the OpenCL templates"
  VERBATIM)

add_custom_command(
  OUTPUT ${generated}/page.cpp
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=${generated}/page.cpp -DDAGRE=${TWITE_DAGRE}
    -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR}/explain -P ${PROJECT_SOURCE_DIR}/cmake/EmbedPage.cmake
  DEPENDS explain/page.css explain/page.html explain/page.js ${TWITE_DAGRE}/dagre.min.js
    ${PROJECT_SOURCE_DIR}/cmake/EmbedPage.cmake
  COMMENT "Embedding the web page"
  VERBATIM)

# Packed layouts may change with any source, so the cache is tied to a hash of them all.
file(GLOB_RECURSE all_sources CONFIGURE_DEPENDS *.cpp *.h *.cl *.fbs ${PROJECT_SOURCE_DIR}/include/*.h)
add_custom_command(
  OUTPUT ${generated}/build_id.cpp
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=${generated}/build_id.cpp "-DSOURCES=${all_sources}"
    "-DCOMPILER=${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION} ${CMAKE_CXX_FLAGS}"
    -P ${PROJECT_SOURCE_DIR}/cmake/BuildId.cmake
  DEPENDS ${all_sources} ${PROJECT_SOURCE_DIR}/cmake/BuildId.cmake
  COMMENT "Hashing the sources"
  VERBATIM)
set_source_files_properties(${generated}/build_id.cpp ${generated}/page.cpp ${generated}/templates.cpp
  PROPERTIES SKIP_PRECOMPILE_HEADERS ON)

add_library(twite_cold OBJECT ${cold_sources} ${schema_headers})
target_compile_options(twite_cold PRIVATE ${TWITE_COLD_OPTIONS})
target_include_directories(twite_cold SYSTEM PRIVATE ${generated})

add_library(twite STATIC ${hot_sources} ${generated}/build_id.cpp ${generated}/page.cpp
  ${generated}/templates.cpp $<TARGET_OBJECTS:twite_cold>)
add_library(twite::twite ALIAS twite)

foreach(target IN ITEMS twite twite_cold)
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR}/include PRIVATE .)
  target_precompile_headers(${target} PRIVATE ${TWITE_COMMON_HEADERS})
  target_link_libraries(${target} PRIVATE
    Threads::Threads ${CMAKE_DL_LIBS}
    twite_flatbuffers twite_fmt twite_json twite_opencl twite_protozero twite_xxhash)
endforeach()

add_subdirectory(backends/cpu)
