option(TWITE_WITH_EXIF "Turn photos upright through libexif" ${TWITE_IS_NATIVE})
option(TWITE_WITH_SOUND "Read .wav inputs through libsndfile" ${TWITE_IS_NATIVE})

twite_find_headers(twite_cli11 CLI/CLI.hpp libcli11-dev)
twite_find_headers(twite_stb stb/stb_image.h libstb-dev)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(twite_cli ${sources})
set_target_properties(twite_cli PROPERTIES
  OUTPUT_NAME twite RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_compile_options(twite_cli PRIVATE ${TWITE_COLD_OPTIONS})
target_precompile_headers(twite_cli PRIVATE ${TWITE_COMMON_HEADERS})
target_include_directories(twite_cli PRIVATE .)
target_link_libraries(twite_cli PRIVATE twite twite_cli11 twite_json twite_stb twite_zip)

twite_use_library(twite_cli TWITE_WITH_EXIF exif libexif/exif-data.h libexif-dev)
twite_use_library(twite_cli TWITE_WITH_SOUND sndfile sndfile.h libsndfile1-dev)

install(TARGETS twite_cli)
if(SKBUILD)
  install(TARGETS twite_cli DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT wheel EXCLUDE_FROM_ALL)
endif()
