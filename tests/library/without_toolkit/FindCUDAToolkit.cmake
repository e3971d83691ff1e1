# NVIDIA's wheels are too little for CMake's own module, so the examples link the simulator's functions.
foreach(library cuda_driver cudart)
  add_library(CUDA::${library} SHARED IMPORTED)
  set_target_properties(CUDA::${library} PROPERTIES IMPORTED_LOCATION $ENV{CUDA_CALLS}
                                                    INTERFACE_INCLUDE_DIRECTORIES $ENV{CUDA_HOME}/include)
endforeach()
set(CUDAToolkit_FOUND TRUE)
