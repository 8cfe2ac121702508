cmake_minimum_required(VERSION 3.22)
project(busgauge VERSION 0.3.0 LANGUAGES C CXX
        DESCRIPTION "Benchmarks GPU collectives and prices a training step")

option(BUSGAUGE_TESTS "Build the tests" OFF)
option(BUSGAUGE_BENCHMARKS "Build busgauge-bench and the fitting tools" OFF)
option(BUSGAUGE_GPU "Build the GPU worker where CUDA and NCCL are installed" ON)
option(BUSGAUGE_PORTABLE "Make programs that refer to nothing on this machine: see scripts/package" OFF)
option(BUSGAUGE_WERROR "Treat compiler warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")  # -O3 only lengthens the build
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

include(cmake/layers.cmake)
include(cmake/dependencies.cmake)

# A layer links only the layers that it may include.
busgauge_layer(core PUBLIC fmt::fmt nlohmann_json::nlohmann_json)
target_compile_definitions(busgauge_core PUBLIC BUSGAUGE_VERSION="${PROJECT_VERSION}")
busgauge_layer(cluster PUBLIC busgauge_core)
busgauge_layer(model PUBLIC busgauge_cluster)
busgauge_layer(analysis PUBLIC busgauge_model PRIVATE Boost::headers)
busgauge_layer(formats PUBLIC busgauge_model
               PRIVATE csv::csv ${yaml_cpp_target} pugixml::pugixml simdjson::simdjson unpacking Threads::Threads
                       ${CMAKE_DL_LIBS})
target_include_directories(busgauge_formats SYSTEM PRIVATE ${CURL_INCLUDE_DIR} ${TOML_INCLUDE_DIR})
busgauge_layer(report PUBLIC busgauge_analysis busgauge_formats PRIVATE csv::csv pugixml::pugixml)
busgauge_layer(runtime PUBLIC busgauge_core Threads::Threads ${CMAKE_DL_LIBS})
busgauge_layer(measure PUBLIC busgauge_analysis busgauge_formats busgauge_runtime)

busgauge_program(busgauge bench/cli busgauge_measure busgauge_report CLI11::CLI11)

include(cmake/gpu.cmake)

if(BUSGAUGE_TESTS)
  enable_testing()
  include(cmake/tests.cmake)
endif()

file(GLOB parts CONFIGURE_DEPENDS cmake/parts/*.cmake)
foreach(part IN LISTS parts)
  include(${part})
endforeach()
