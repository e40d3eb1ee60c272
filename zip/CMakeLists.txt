# Shared by the command and the Python package. The core library reads no zips.
option(TWITE_WITH_ZIP "Read zip archives through minizip" ${TWITE_IS_NATIVE})

add_library(twite_zip STATIC load.cpp zip.cpp)
target_compile_options(twite_zip PRIVATE ${TWITE_COLD_OPTIONS})
target_include_directories(twite_zip PUBLIC .)
target_link_libraries(twite_zip PUBLIC twite)
twite_use_library(twite_zip TWITE_WITH_ZIP minizip minizip/unzip.h libminizip-dev)
