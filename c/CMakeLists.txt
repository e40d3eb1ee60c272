add_library(twite_c_objects OBJECT model.cpp session.cpp status.cpp)
target_compile_options(twite_c_objects PRIVATE ${TWITE_COLD_OPTIONS})
target_link_libraries(twite_c_objects PRIVATE twite)

# The inference library: the C API, and only what that reaches of the rest.
add_library(twite_c SHARED $<TARGET_OBJECTS:twite_c_objects>)
add_library(twite::c ALIAS twite_c)
target_link_libraries(twite_c PRIVATE twite)
twite_export_only(twite_c "twite_*;")
set_target_properties(twite_c PROPERTIES EXPORT_NAME c SOVERSION 1)
