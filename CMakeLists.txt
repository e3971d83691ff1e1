cmake_minimum_required(VERSION 3.22)

# The public header is the one place that states the version.
file(STRINGS include/jitgemm.h version_lines REGEX "^#define JITGEMM_VERSION_")
string(REGEX MATCHALL "[0-9]+" version_numbers "${version_lines}")
list(JOIN version_numbers . version)
project(jitgemm VERSION ${version} LANGUAGES C
        DESCRIPTION "Matrix multiplication on NVIDIA GPUs, with kernels generated and tuned for each problem")

include(CMakeDependentOption)
option(JITGEMM_BUILD_TOOLS "Build the command, which needs libcsv, and the preload library" ${PROJECT_IS_TOP_LEVEL})
cmake_dependent_option(JITGEMM_BUILD_TESTS "Build the tests, which need Criterion and a C++ compiler" ON
                       "JITGEMM_BUILD_TOOLS;PROJECT_IS_TOP_LEVEL" OFF)
option(JITGEMM_WERROR "Treat warnings as errors" OFF)
cmake_dependent_option(JITGEMM_READY_KERNELS "Embed compiled kernels for Hopper, which needs NVRTC, libzstd and minutes" OFF
                       JITGEMM_BUILD_TOOLS OFF)
set(JITGEMM_SANITIZE "" CACHE STRING "Sanitizers, as for -fsanitize=")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

add_compile_definitions($<$<COMPILE_LANGUAGE:C>:_GNU_SOURCE>)
# Messages are cut to their buffers on purpose, hence no warning about truncation.
add_compile_options(-Wall -Wextra $<$<C_COMPILER_ID:GNU>:-Wno-format-truncation> $<$<BOOL:${JITGEMM_WERROR}>:-Werror>
                    "-ffile-prefix-map=${PROJECT_SOURCE_DIR}/=")
if(JITGEMM_SANITIZE)
  add_compile_options(-fsanitize=${JITGEMM_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${JITGEMM_SANITIZE})
endif()

include(GNUInstallDirs)
include(cmake/dependencies.cmake)
include(cmake/targets.cmake)
include(cmake/ready.cmake)

# ---- Modules, each with what it may use ----

jitgemm_add_module(core PUBLIC jg_kernel_arguments m Threads::Threads ${CMAKE_DL_LIBS})
jitgemm_add_module(families PUBLIC jg_core)
jitgemm_add_module(jit PUBLIC jg_core PRIVATE jg_no_ready jg_cuda_headers jg_xxhash Threads::Threads ${CMAKE_DL_LIBS})
jitgemm_add_module(gpu PUBLIC jg_core PRIVATE jg_cuda_headers Threads::Threads ${CMAKE_DL_LIBS})
jitgemm_add_module(store PUBLIC jg_core PRIVATE SQLite::SQLite3 jg_xxhash Threads::Threads)
jitgemm_add_module(plan PUBLIC jg_families jg_jit jg_gpu jg_store PRIVATE jg_xxhash)
jitgemm_add_module(verify PUBLIC jg_plan)
jitgemm_add_module(tune PUBLIC jg_verify PRIVATE jg_xxhash)
jitgemm_add_module(choose PUBLIC jg_tune jg_store PRIVATE jg_xxhash)
jitgemm_add_module(runtime PUBLIC jg_choose jg_plan PRIVATE jg_xxhash)

jitgemm_embed(jg_jit kernel_sources.inc kernel_src *.cu *.cuh *.h)
jitgemm_embed(jg_store schema.inc tuning_db schema.sql migrations/*.sql)
jitgemm_embed(jg_store views.inc tuning_db views.sql)

# ---- Products ----

set(JITGEMM_LIBRARY_MODULES core families jit gpu store plan verify tune choose runtime)
list(TRANSFORM JITGEMM_LIBRARY_MODULES REPLACE ".+" "$<TARGET_OBJECTS:jg_\\0>" OUTPUT_VARIABLE library_objects)
list(APPEND library_objects $<TARGET_OBJECTS:${JITGEMM_READY}>)
add_library(jitgemm_shared SHARED ${library_objects})
add_library(jitgemm_static STATIC ${library_objects})
foreach(library jitgemm_shared jitgemm_static)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME jitgemm)
  target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_libraries(${library} PRIVATE SQLite::SQLite3 Threads::Threads ${CMAKE_DL_LIBS} m ${JITGEMM_READY_LIBRARIES})
endforeach()
set_property(TARGET jitgemm_shared PROPERTY EXPORT_NAME jitgemm)
set_property(TARGET jitgemm_static PROPERTY EXPORT_NAME static)
add_library(jitgemm::jitgemm ALIAS jitgemm_shared)
add_library(jitgemm::static ALIAS jitgemm_static)

set(exports ${PROJECT_SOURCE_DIR}/cmake/exports.map)
set_target_properties(jitgemm_shared PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
                                                LINK_DEPENDS ${exports})
# Captured graphs call back into the library when they are destroyed, so it is never unloaded.
target_link_options(jitgemm_shared PRIVATE LINKER:--version-script=${exports} LINKER:-z,nodelete)
jitgemm_find_wheels_at_run_time(jitgemm_shared ${PROJECT_BINARY_DIR})

if(JITGEMM_BUILD_TOOLS)
  jitgemm_add_module(shapes PUBLIC jg_core PRIVATE jg_csv SQLite::SQLite3)
  target_sources(jg_shapes PRIVATE src/preload/lt_epilogue.c) # so that a logged call has the key of the live one
  file(GLOB command_sources CONFIGURE_DEPENDS src/cli/*.c)
  add_library(jg_command OBJECT ${command_sources})
  target_link_libraries(jg_command PUBLIC jg_runtime jg_shapes)
  jitgemm_add_program(jitgemm_command LIBRARIES ${JITGEMM_READY} jg_command)

  # scripts/bundle takes this one, which shares its ready kernels with the tests.
  jitgemm_add_program(jitgemm_bundled_command FOLDER tests LIBRARIES ${JITGEMM_READY_FOR_TRIALS} jg_command)
  set_target_properties(jitgemm_bundled_command PROPERTIES EXCLUDE_FROM_ALL ON)
  set_target_properties(jitgemm_command jitgemm_bundled_command PROPERTIES OUTPUT_NAME jitgemm)

  # The preload library opens the shared library, from its own folder, once it needs it.
  file(GLOB preload_sources CONFIGURE_DEPENDS src/preload/*.c)
  add_library(jitgemm_cublas MODULE ${preload_sources})
  target_include_directories(jitgemm_cublas PRIVATE include src)
  target_link_libraries(jitgemm_cublas PRIVATE jg_xxhash Threads::Threads ${CMAKE_DL_LIBS} m)
  target_compile_definitions(jitgemm_cublas PRIVATE JG_LIBRARY_SONAME="$<TARGET_SONAME_FILE_NAME:jitgemm_shared>")
  set_target_properties(jitgemm_cublas PROPERTIES C_VISIBILITY_PRESET hidden
                                                  INSTALL_RPATH $ORIGIN BUILD_WITH_INSTALL_RPATH ON)
  add_dependencies(jitgemm_cublas jitgemm_shared)
endif()

include(cmake/install.cmake)

# ---- Tests and benchmarks ----

if(JITGEMM_BUILD_TOOLS AND PROJECT_IS_TOP_LEVEL)
  add_subdirectory(bench)
  add_subdirectory(tools)
endif()

set(JITGEMM_GPU_TESTS ${PROJECT_BINARY_DIR}/gpu-tests.txt) # the list that scripts/bundle reads
file(WRITE ${JITGEMM_GPU_TESTS} "")
if(JITGEMM_BUILD_TESTS)
  enable_language(CXX)
  enable_testing()
  include(cmake/testing.cmake)
  file(GLOB test_lists CONFIGURE_DEPENDS tests/*/CMakeLists.txt)
  foreach(list ${test_lists})
    cmake_path(GET list PARENT_PATH folder)
    add_subdirectory(${folder})
  endforeach()
endif()
