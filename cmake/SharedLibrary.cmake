include(GNUInstallDirs)

# Makes a shared library export what `symbols`, a part of a version script, matches. Without one it
# would also export the standard library's templates.
function(twite_export_only target symbols)
  set(script ${CMAKE_CURRENT_BINARY_DIR}/${target}.map)
  file(CONFIGURE OUTPUT ${script} CONTENT "{ global: ${symbols} local: *; };\n")
  target_link_options(${target} PRIVATE LINKER:--version-script=${script},-Bsymbolic-functions)
  target_include_directories(${target} PUBLIC
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  set_target_properties(${target} PROPERTIES
    LINK_DEPENDS ${script} LINKER_LANGUAGE CXX LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endfunction()
