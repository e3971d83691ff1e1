# Adds to an object library a copy of each source file that matches a pattern and has a struct `fitted`. In the copy
# that struct is not const, and a table of its fields follows; constants.h declares the list of those tables. A program
# with these objects takes no such file from the modules' archives, so its cost model is the library's own code, with
# constants that it can vary.
function(jitgemm_expose_fitted_structs target)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/)
  file(GLOB paths CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${ARGN})
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/exposed)
  set(declarations "")
  set(tables "")
  foreach(path ${paths})
    file(READ ${PROJECT_SOURCE_DIR}/${path} text)
    string(FIND "${text}" "\n} fitted = {\n" values_start)
    if(values_start EQUAL -1)
      continue()
    endif()
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${path})

    string(SUBSTRING "${text}" 0 ${values_start} before)
    string(SUBSTRING "${text}" ${values_start} -1 after)
    string(REGEX REPLACE "static const (struct {[^{}]*)$" "static \\1" unlocked "${before}")
    if(unlocked STREQUAL before)
      message(FATAL_ERROR "In ${path}, `fitted` must be a `static const struct {` of doubles.")
    endif()
    string(FIND "${after}" "\n};" values_end)
    string(SUBSTRING "${after}" 0 ${values_end} values)
    string(REGEX MATCHALL "\\.[a-z][a-z0-9_]* = " rows "${values}")
    list(TRANSFORM rows REPLACE "\\.(.*) = " "    JG_FITTED_FIELD(\"${path}\", \\1),\n")
    list(JOIN rows "" rows)

    string(MAKE_C_IDENTIFIER jg_fitted_${path} table)
    string(CONCAT copy "#include \"refit/constants.h\"\n#line 1 \"${PROJECT_SOURCE_DIR}/${path}\"\n${unlocked}${after}"
                       "const jg_fitted_field ${table}[] = {\n${rows}    {0},\n};\n")
    file(GENERATE OUTPUT ${folder}/${path} CONTENT "${copy}")
    target_sources(${target} PRIVATE ${folder}/${path})
    string(APPEND declarations "extern const jg_fitted_field ${table}[];\n")
    string(APPEND tables "${table}, ")
  endforeach()

  string(CONCAT list "#include \"refit/constants.h\"\n${declarations}"
                     "const jg_fitted_field *const jg_fitted_structs[] = {${tables}NULL};\n")
  file(GENERATE OUTPUT ${folder}/list.c CONTENT "${list}")
  target_sources(${target} PRIVATE ${folder}/list.c)
endfunction()
