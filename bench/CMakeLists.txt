jitgemm_add_program(jitgemm-overhead SOURCES overhead.c capture.c LIBRARIES jg_runtime jg_cuda_headers)
jitgemm_add_program(jitgemm-experts SOURCES experts.c LIBRARIES jg_runtime)
jitgemm_add_program(jitgemm-serving SOURCES serving.c LIBRARIES ${JITGEMM_READY_FOR_TRIALS} jg_runtime)

if(JITGEMM_CUBLASLT_LIBRARY)
  cmake_path(GET JITGEMM_CUBLASLT_LIBRARY PARENT_PATH cublas_folder)
  find_library(JITGEMM_CUBLAS_LIBRARY cublas NO_DEFAULT_PATH HINTS ${cublas_folder})
  file(STRINGS ${JITGEMM_CUDA_INCLUDE_DIR}/cublasLt.h block_scales REGEX BLK128x128_32F)
endif()
if(NOT JITGEMM_CUBLAS_LIBRARY OR NOT block_scales)
  message(STATUS "cuBLAS 12.9 or later was not found, so jitgemm-bench is not built")
  return()
endif()

jitgemm_add_program(jitgemm-bench
                    SOURCES main.c measure.c report.c race.c capture.c build.c peer.c lt.c classic_peer.c
                            gated_peer.c groups.c loop_peer.c grouped_peer.c preloaded.c
                    LIBRARIES ${JITGEMM_READY_FOR_TRIALS} jg_runtime jg_shapes jg_csv jg_cuda_headers jg_kernel_arguments
                              ${JITGEMM_CUBLASLT_LIBRARY} ${JITGEMM_CUBLAS_LIBRARY} ${CMAKE_DL_LIBS}
                    DATA shapes/benchmark.csv shapes/squares.csv shapes/odd-squares.csv
                         shapes/assorted.csv shapes/held-out.csv shapes/types.csv shapes/science.csv)
jitgemm_embed(jitgemm-bench gate_sources.inc bench gate.cu gate_arguments.h)
