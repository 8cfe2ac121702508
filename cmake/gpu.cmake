# The GPU worker. Without CUDA and NCCL it is left out, and everything else works.
if(NOT BUSGAUGE_GPU)
  return()
endif()

find_package(CUDAToolkit 12 QUIET)
find_path(NCCL_INCLUDE_DIR nccl.h HINTS ENV NCCL_HOME ${CUDAToolkit_INCLUDE_DIRS} PATH_SUFFIXES include)
if(NOT CUDAToolkit_FOUND OR NOT CUDAToolkit_NVCC_EXECUTABLE OR NOT NCCL_INCLUDE_DIR)
  message(NOTICE "No CUDA 12 or later with nccl.h (set NCCL_HOME): building without the GPU worker")
  return()
endif()

if(NOT CMAKE_CUDA_COMPILER)
  set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE})
endif()
if(NOT CMAKE_CUDA_ARCHITECTURES)
  # Machine code for what this toolkit knows, and PTX for whatever comes after.
  execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --list-gpu-code OUTPUT_VARIABLE known_gpus)
  set(CMAKE_CUDA_ARCHITECTURES 80-virtual)
  foreach(architecture 70 75 80 86 89 90 100 103 120 121)
    if(known_gpus MATCHES "sm_${architecture}\n")
      list(APPEND CMAKE_CUDA_ARCHITECTURES ${architecture}-real)
    endif()
  endforeach()
endif()
enable_language(CUDA)
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_STANDARD_REQUIRED ON)
set(CMAKE_CUDA_EXTENSIONS OFF)
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)  # CMake knows this itself only from 3.25.2
set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)

add_library(busgauge_kernels STATIC kernels/pattern_kernels.cu)
# Relaxed constexpr lets kernels call core's pattern code.
target_compile_options(busgauge_kernels PRIVATE -O3 --expt-relaxed-constexpr --threads=0
                       $<$<BOOL:${BUSGAUGE_WERROR}>:--Werror=all-warnings>)
target_link_libraries(busgauge_kernels PUBLIC busgauge_settings CUDA::cudart_static)

busgauge_sources(gpu_sources bench/gpu)
list(FILTER gpu_sources EXCLUDE REGEX "/main\\.cpp$")
add_library(busgauge_gpu STATIC ${gpu_sources})
target_include_directories(busgauge_gpu SYSTEM PUBLIC ${NCCL_INCLUDE_DIR})
target_link_libraries(busgauge_gpu PUBLIC busgauge_kernels busgauge_core ${CMAKE_DL_LIBS})

add_executable(busgauge-gpu bench/gpu/main.cpp)
target_link_libraries(busgauge-gpu PRIVATE busgauge_gpu)
# NCCL finds its profiler plugin in the program's own symbols.
target_link_options(busgauge-gpu PRIVATE LINKER:--export-dynamic-symbol=ncclProfiler_v5)
# NCCL and cuBLASLt are loaded at run time: from LD_LIBRARY_PATH, then from beside the headers used here.
get_filename_component(nccl_prefix ${NCCL_INCLUDE_DIR} DIRECTORY)
set(gpu_library_folders ${nccl_prefix}/lib ${CUDAToolkit_LIBRARY_DIR})
set_target_properties(busgauge-gpu PROPERTIES BUILD_RPATH "${gpu_library_folders}"
                                              INSTALL_RPATH "${gpu_library_folders}")
