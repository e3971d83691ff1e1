jitgemm_add_program(jitgemm-overhead SOURCES overhead.c LIBRARIES jg_runtime jg_cuda_headers)
jitgemm_add_program(jitgemm-serving SOURCES serving.c LIBRARIES jg_runtime)

if(NOT JITGEMM_CUBLASLT_LIBRARY)
  message(STATUS "cuBLASLt was not found, so jitgemm-bench is not built")
  return()
endif()

jitgemm_add_program(jitgemm-bench SOURCES main.c measure.c peer.c report.c
                    LIBRARIES jg_runtime jg_shapes jg_csv jg_cuda_headers ${JITGEMM_CUBLASLT_LIBRARY}
                    DATA shapes/benchmark.csv shapes/squares.csv shapes/odd-squares.csv
                         shapes/assorted.csv shapes/held-out.csv shapes/types.csv)
