# It has the name of onert's library, and like that one no version, so that programs find it.
add_library(twite_nnfw SHARED network.cpp nnfw.cpp)
add_library(twite::nnfw ALIAS twite_nnfw)
target_compile_options(twite_nnfw PRIVATE ${TWITE_COLD_OPTIONS})
target_include_directories(twite_nnfw INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/nnfw>)
target_link_libraries(twite_nnfw PRIVATE twite_c)
twite_export_only(twite_nnfw "nnfw_*;")
set_target_properties(twite_nnfw PROPERTIES EXPORT_NAME nnfw OUTPUT_NAME nnfw-dev INSTALL_RPATH $ORIGIN)
