# A project of its own, to copy. It uses the installed jitgemm, or builds one from -DJITGEMM_GIT_URL=URL.
cmake_minimum_required(VERSION 3.22)
project(jitgemm_examples LANGUAGES C CXX)

if(JITGEMM_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(jitgemm GIT_REPOSITORY ${JITGEMM_GIT_URL} GIT_TAG main)
  FetchContent_MakeAvailable(jitgemm)
else()
  find_package(jitgemm 0.1 REQUIRED)
endif()
find_package(CUDAToolkit REQUIRED)

add_executable(driver_api driver_api.c)
target_link_libraries(driver_api PRIVATE jitgemm::jitgemm CUDA::cuda_driver)

add_executable(runtime_graph runtime_graph.cpp)
target_link_libraries(runtime_graph PRIVATE jitgemm::jitgemm CUDA::cudart)
target_compile_features(runtime_graph PRIVATE cxx_std_17)
