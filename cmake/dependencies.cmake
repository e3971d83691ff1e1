# Other people's code, as targets to link.

find_package(Threads REQUIRED)
find_package(SQLite3 3.31 REQUIRED)

# Knobs are stored as JSON, and SQLite has its functions for that by default only from 3.38.
if(SQLite3_VERSION VERSION_LESS 3.38 AND NOT CMAKE_CROSSCOMPILING)
  include(CheckCSourceRuns)
  include(CMakePushCheckState)
  cmake_push_check_state(RESET)
  set(CMAKE_REQUIRED_LIBRARIES SQLite::SQLite3 Threads::Threads ${CMAKE_DL_LIBS} m)
  check_c_source_runs([[
    #include <sqlite3.h>
    int main(void) {
        sqlite3 *connection;
        return sqlite3_open(":memory:", &connection) || sqlite3_exec(connection, "SELECT json(1)", 0, 0, 0);
    }]] JITGEMM_SQLITE_HAS_JSON)
  cmake_pop_check_state()
  if(NOT JITGEMM_SQLITE_HAS_JSON)
    message(FATAL_ERROR "jitgemm needs SQLite 3.38 or later, or one from 3.31 on that was built with "
                        "SQLITE_ENABLE_JSON1. This is ${SQLite3_VERSION}, without JSON.")
  endif()
endif()

# Inlined, so that the library does not need it at run time.
find_path(JITGEMM_XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
add_library(jg_xxhash INTERFACE)
target_include_directories(jg_xxhash SYSTEM INTERFACE ${JITGEMM_XXHASH_INCLUDE_DIR})
target_compile_definitions(jg_xxhash INTERFACE XXH_INLINE_ALL)

if(JITGEMM_BUILD_TOOLS)
  find_path(JITGEMM_CSV_INCLUDE_DIR csv.h REQUIRED)
  find_library(JITGEMM_CSV_LIBRARY csv REQUIRED)
  add_library(jg_csv INTERFACE)
  target_include_directories(jg_csv SYSTEM INTERFACE ${JITGEMM_CSV_INCLUDE_DIR})
  target_link_libraries(jg_csv INTERFACE ${JITGEMM_CSV_LIBRARY})
endif()

# Only CUDA's headers: the driver and NVRTC are opened at run time. Where there is no toolkit, the scripts unpack
# NVIDIA's wheels here.
set(JITGEMM_WHEELS ${PROJECT_SOURCE_DIR}/build/wheels/current/nvidia/cu13)
find_path(JITGEMM_CUDA_INCLUDE_DIR nvrtc.h HINTS ${JITGEMM_WHEELS} ${CUDAToolkit_ROOT} ENV CUDA_HOME
                                           PATHS /usr/local/cuda PATH_SUFFIXES include)
if(NOT JITGEMM_CUDA_INCLUDE_DIR)
  message(FATAL_ERROR "jitgemm needs cuda.h and nvrtc.h of CUDA 12.4 or later. Set CUDAToolkit_ROOT to a toolkit, or "
                      "JITGEMM_CUDA_INCLUDE_DIR to the folder that has them.")
endif()
add_library(jg_cuda_headers INTERFACE)
target_include_directories(jg_cuda_headers SYSTEM INTERFACE ${JITGEMM_CUDA_INCLUDE_DIR})

# For the benchmark and the preload library's tests, which are left out without it.
find_library(JITGEMM_CUBLASLT_LIBRARY cublasLt NO_DEFAULT_PATH
             HINTS ${JITGEMM_CUDA_INCLUDE_DIR}/.. PATH_SUFFIXES lib64 lib lib/${CMAKE_LIBRARY_ARCHITECTURE})

# For the tool that refits the cost model, which is left out without it.
if(JITGEMM_BUILD_TOOLS AND PROJECT_IS_TOP_LEVEL)
  find_path(JITGEMM_CMINPACK_INCLUDE_DIR cminpack.h PATH_SUFFIXES cminpack-1)
  find_library(JITGEMM_CMINPACK_LIBRARY cminpack)
endif()

# For <arguments/NAME.h>, the structs that host code and kernels share.
add_library(jg_kernel_arguments INTERFACE)
target_include_directories(jg_kernel_arguments INTERFACE ${PROJECT_SOURCE_DIR}/kernel_src)
