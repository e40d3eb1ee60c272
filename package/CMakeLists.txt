# What `cmake --install` and CPack deliver.
include(CMakePackageConfigHelpers)

# The C++ and C APIs. Programs keep compiling against later releases, but C++ ones must be rebuilt.
add_library(twite_shared SHARED $<TARGET_OBJECTS:twite_c_objects>)
target_compile_features(twite_shared INTERFACE cxx_std_20)
target_link_libraries(twite_shared PRIVATE -Wl,--whole-archive twite -Wl,--no-whole-archive)
twite_export_only(twite_shared "twite_*; _ZN5twite*; _ZNK5twite*; _ZNO5twite*; _ZT[ISV]N5twite*;")
set_target_properties(twite_shared PROPERTIES EXPORT_NAME twite OUTPUT_NAME twite
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

# The same as one object whose inner symbols are local, so that none can clash with a program's.
set(archive ${CMAKE_CURRENT_BINARY_DIR}/libtwite.a)
add_custom_command(
  OUTPUT ${archive}
  COMMAND ${CMAKE_CXX_COMPILER} -r -nostdlib -Wl,--force-group-allocation -o twite.o
    $<TARGET_OBJECTS:twite_c_objects> -Wl,--whole-archive $<TARGET_FILE:twite> -Wl,--no-whole-archive
  COMMAND ${CMAKE_OBJCOPY} --localize-hidden twite.o
  COMMAND ${CMAKE_AR} rcs ${archive} twite.o
  DEPENDS twite twite_c_objects $<TARGET_OBJECTS:twite_c_objects>
  COMMAND_EXPAND_LISTS VERBATIM)
add_custom_target(twite_archive ALL DEPENDS ${archive})

install(TARGETS twite_shared twite_c twite_nnfw EXPORT twite)
install(FILES ${archive} TYPE LIB)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/twite TYPE INCLUDE)
install(FILES ${PROJECT_SOURCE_DIR}/compat/nnfw/nnfw.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/nnfw)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE TYPE DOC)

set(cmake_folder ${CMAKE_INSTALL_LIBDIR}/cmake/twite)
install(EXPORT twite NAMESPACE twite:: FILE twite-targets.cmake DESTINATION ${cmake_folder})
configure_package_config_file(twite-config.cmake.in twite-config.cmake
  INSTALL_DESTINATION ${cmake_folder} PATH_VARS CMAKE_INSTALL_INCLUDEDIR CMAKE_INSTALL_LIBDIR)
write_basic_package_version_file(twite-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/twite-config.cmake
  ${CMAKE_CURRENT_BINARY_DIR}/twite-config-version.cmake DESTINATION ${cmake_folder})

# Paths start from the file's own place, so that `--prefix` and moving the folder both work.
function(twite_add_pkg_config name library headers)
  file(RELATIVE_PATH include_folder ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  configure_file(library.pc.in ${name}.pc @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()
twite_add_pkg_config(twite twite "")
twite_add_pkg_config(twite-c twite_c "")
twite_add_pkg_config(nnfw nnfw-dev /nnfw)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Twite project")
set(CPACK_PACKAGE_DESCRIPTION "A runtime, converter and quantizer for TFLite, ONNX and circle models.")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)  # Which also has dpkg run ldconfig.
include(CPack)
