set(sound_by_default ON)
if(CMAKE_CROSSCOMPILING)
  set(sound_by_default OFF)
endif()
option(TWITE_WITH_SOUND "Read .wav inputs through libsndfile" ${sound_by_default})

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

if(TWITE_WITH_SOUND)
  twite_find_headers(twite_sndfile sndfile.h libsndfile1-dev)
  find_library(TWITE_SNDFILE sndfile)
  if(NOT TWITE_SNDFILE)
    message(FATAL_ERROR "libsndfile is missing: apt-get install libsndfile1-dev")
  endif()
  target_link_libraries(twite_cli PRIVATE twite_sndfile ${TWITE_SNDFILE})
  set_source_files_properties(files/sound.cpp PROPERTIES
    COMPILE_DEFINITIONS TWITE_WITH_SOUND SKIP_PRECOMPILE_HEADERS ON)
endif()

install(TARGETS twite_cli)
if(SKBUILD)
  install(TARGETS twite_cli DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT wheel EXCLUDE_FROM_ALL)
endif()
