# Run with -P: writes each of FILES to OUTPUT as a C initialiser, {"its path under ROOT", "its text"}.

set(rows "")
foreach(file ${FILES})
  file(RELATIVE_PATH path ${ROOT} ${file})
  file(READ ${file} digits HEX)
  string(REGEX REPLACE ".." "\\\\x\\0" escapes "${digits}")
  string(APPEND rows "{\"${path}\", \"${escapes}\"},\n")
endforeach()
file(WRITE ${OUTPUT} "${rows}")
