# Writes to OUTPUT a definition of twite::build_id(): a hash of COMPILER and the files in SOURCES.
set(hashes ${COMPILER})
foreach(source IN LISTS SOURCES)
  file(SHA1 ${source} hash)
  string(APPEND hashes ${hash})
endforeach()
string(SHA1 id "${hashes}")
file(WRITE ${OUTPUT} "namespace twite { const char* build_id() { return \"${id}\"; } }\n")
