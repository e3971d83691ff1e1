# The kinds of target that the project has.

# The static library jg_NAME, from src/NAME/. The other arguments are those of target_link_libraries.
function(jitgemm_add_module name)
  file(GLOB sources CONFIGURE_DEPENDS src/${name}/*.c)
  add_library(jg_${name} STATIC ${sources})
  set_target_properties(jg_${name} PROPERTIES C_VISIBILITY_PRESET hidden ARCHIVE_OUTPUT_DIRECTORY modules)
  target_include_directories(jg_${name} PUBLIC include src)
  target_link_libraries(jg_${name} ${ARGN})
endfunction()

# Lets the target include `output`: a row {"path", "text"} for each file under `folder` that matches a pattern,
# ordered by pattern and then by path.
function(jitgemm_embed target output folder)
  set(root ${PROJECT_SOURCE_DIR}/${folder})
  set(files "")
  foreach(pattern ${ARGN})
    file(GLOB_RECURSE matches CONFIGURE_DEPENDS ${root}/${pattern})
    list(APPEND files ${matches})
  endforeach()
  set(script ${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
  set(rows ${PROJECT_BINARY_DIR}/embedded/${output})
  add_custom_command(OUTPUT ${rows} DEPENDS ${files} ${script} COMMENT "Embedding ${folder}" VERBATIM
                     COMMAND ${CMAKE_COMMAND} -DROOT=${root} "-DFILES=${files}" -DOUTPUT=${rows} -P ${script})
  target_sources(${target} PRIVATE ${rows})
  target_include_directories(${target} PRIVATE ${PROJECT_BINARY_DIR}/embedded)
endfunction()

# In a build against the wheels, lets a target that lies in `folder` open their NVRTC. Installing drops the path.
function(jitgemm_find_wheels_at_run_time target folder)
  cmake_path(IS_PREFIX JITGEMM_WHEELS ${JITGEMM_CUDA_INCLUDE_DIR} uses_wheels)
  if(uses_wheels)
    file(RELATIVE_PATH path ${folder} ${JITGEMM_WHEELS}/lib)
    set_property(TARGET ${target} APPEND PROPERTY BUILD_RPATH $ORIGIN/${path})
    if(JITGEMM_SANITIZE) # dlopen is then called by the sanitizer's library, which inherits RPATH but not RUNPATH
      target_link_options(${target} PRIVATE LINKER:--disable-new-dtags)
    endif()
  endif()
endfunction()

# jitgemm_add_program(NAME SOURCES ... LIBRARIES ... [FOLDER folder] [DATA files...])
# A program at the top of the build folder, or in FOLDER under it. DATA files are copied to data/ there.
function(jitgemm_add_program name)
  cmake_parse_arguments(PARSE_ARGV 1 program "" "FOLDER" "SOURCES;LIBRARIES;DATA")
  set(folder ${PROJECT_BINARY_DIR}/${program_FOLDER})
  add_executable(${name} ${program_SOURCES})
  target_link_libraries(${name} PRIVATE ${program_LIBRARIES})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${folder})
  jitgemm_find_wheels_at_run_time(${name} ${folder})
  foreach(file ${program_DATA})
    cmake_path(GET file FILENAME file_name)
    get_filename_component(source ${file} ABSOLUTE)
    get_property(earlier GLOBAL PROPERTY jitgemm_data_${file_name})
    if(earlier AND NOT earlier STREQUAL source)
      message(FATAL_ERROR "${source} and ${earlier} would both be copied to data/${file_name}")
    endif()
    set_property(GLOBAL PROPERTY jitgemm_data_${file_name} ${source})
    configure_file(${file} ${PROJECT_BINARY_DIR}/data/${file_name} COPYONLY)
  endforeach()
endfunction()
