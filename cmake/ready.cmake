# Ready kernels. JITGEMM_READY names the library that defines jg_ready for the products, and JITGEMM_READY_FOR_TRIALS one
# that benchmarks and tests share, which keeps a bundle small. A program that links only the modules has none.

function(jitgemm_add_ready_library name type source)
  add_library(${name} ${type} ${PROJECT_SOURCE_DIR}/src/ready/${source} ${ARGN})
  set_target_properties(${name} PROPERTIES C_VISIBILITY_PRESET hidden ARCHIVE_OUTPUT_DIRECTORY modules)
  target_link_libraries(${name} PRIVATE jg_core)
endfunction()

# An object library of the kernels in tools/data/ready, as the NVRTC at this path compiles them; or for an empty path,
# the one that the library finds. The cubins are cached in a database, so a rebuild compiles only what has changed.
function(jitgemm_add_ready_kernels name nvrtc)
  find_path(JITGEMM_ZSTD_INCLUDE_DIR zstd.h REQUIRED)
  find_library(JITGEMM_ZSTD_LIBRARY zstd REQUIRED)
  if(NOT TARGET embed-ready)
    set(tools ${PROJECT_SOURCE_DIR}/tools)
    jitgemm_add_program(embed-ready FOLDER tools SOURCES ${tools}/ready/embed.c ${tools}/ready/cache.c
                        LIBRARIES jg_choose jg_shapes ${JITGEMM_ZSTD_LIBRARY})
    target_include_directories(embed-ready PRIVATE ${tools} ${JITGEMM_ZSTD_INCLUDE_DIR})
  endif()
  set(folder ${PROJECT_BINARY_DIR}/embedded/${name})
  file(GLOB lists CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tools/data/ready/*.csv)
  string(MD5 compiler "${nvrtc}")
  string(SUBSTRING ${compiler} 0 8 compiler)
  file(MAKE_DIRECTORY ${folder})
  add_custom_command(OUTPUT ${folder}/ready_kernels.inc ${folder}/ready_kernels.zst
                     DEPENDS embed-ready ${lists} ${ARGN} COMMENT "Compiling ${name}" VERBATIM
                     COMMAND ${CMAKE_COMMAND} -E env JITGEMM_NVRTC=${nvrtc} $<TARGET_FILE:embed-ready>
                             ${PROJECT_BINARY_DIR}/ready-${compiler}.db ${folder}/ready_kernels.inc
                             ${folder}/ready_kernels.zst ${lists})
  jitgemm_add_ready_library(${name} OBJECT embedded.c ${folder}/ready_kernels.inc)
  set_target_properties(${name} PROPERTIES C_VISIBILITY_PRESET default)
  target_include_directories(${name} PRIVATE ${folder} ${JITGEMM_ZSTD_INCLUDE_DIR})
  target_compile_definitions(${name} PRIVATE JG_PACKED_PATH="${folder}/ready_kernels.zst")
  target_link_libraries(${name} INTERFACE ${JITGEMM_ZSTD_LIBRARY})
endfunction()

jitgemm_add_ready_library(jg_no_ready STATIC none.c)
set(JITGEMM_READY jg_no_ready)
set(JITGEMM_READY_FOR_TRIALS jg_no_ready)
if(JITGEMM_READY_KERNELS)
  set(JITGEMM_READY_NVRTC "" CACHE FILEPATH "The NVRTC for the ready kernels. The oldest one suits the most drivers.")
  jitgemm_add_ready_kernels(jg_ready_kernels "${JITGEMM_READY_NVRTC}")
  set(JITGEMM_READY jg_ready_kernels)
  add_library(jg_shared_ready SHARED EXCLUDE_FROM_ALL)
  target_link_libraries(jg_shared_ready PRIVATE jg_ready_kernels)
  target_link_options(jg_shared_ready INTERFACE LINKER:--no-as-needed) # or the empty list would be linked in its place
  set(JITGEMM_READY_FOR_TRIALS jg_shared_ready)
  set(JITGEMM_READY_LIBRARIES $<BUILD_INTERFACE:${JITGEMM_ZSTD_LIBRARY}> $<INSTALL_INTERFACE:zstd>)
  set(JITGEMM_READY_LINK_FLAGS " -lzstd")
endif()
