# Each folder under tests/ that holds *_test.cpp files is one program, test-FOLDER, whose tests carry FOLDER as a label.
find_package(GTest REQUIRED)
find_path(RAPIDCHECK_INCLUDE_DIR rapidcheck.h REQUIRED)
find_library(RAPIDCHECK_LIBRARY rapidcheck REQUIRED)
include(GoogleTest)

busgauge_sources(support_sources tests/support)
add_library(busgauge_test_support STATIC ${support_sources})
target_include_directories(busgauge_test_support PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_include_directories(busgauge_test_support SYSTEM PUBLIC ${RAPIDCHECK_INCLUDE_DIR})
target_compile_definitions(busgauge_test_support PRIVATE BUSGAUGE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
# Optimising the tests themselves would double the time that they take to build.
target_compile_options(busgauge_test_support PUBLIC -O0)
target_link_libraries(busgauge_test_support PUBLIC busgauge_report GTest::gmock GTest::gtest_main ${RAPIDCHECK_LIBRARY})

file(GLOB test_files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/tests tests/*/*_test.cpp)
list(TRANSFORM test_files REPLACE "/.*" "" OUTPUT_VARIABLE suites)
list(REMOVE_DUPLICATES suites)
if(NOT TARGET busgauge_gpu)
  list(REMOVE_ITEM suites kernels)
endif()
foreach(suite IN LISTS suites)
  set(under_test busgauge_measure busgauge_report)
  if(suite STREQUAL kernels)
    list(APPEND under_test busgauge_gpu)
  endif()
  busgauge_program(test-${suite} tests/${suite} busgauge_test_support ${under_test})
  # These suites time real links or share one GPU, so nothing may run beside them.
  set(alone OFF)
  if(suite MATCHES "^(cluster|gpu)$")
    set(alone ON)
  endif()
  gtest_discover_tests(test-${suite} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
                       PROPERTIES LABELS ${suite} RUN_SERIAL ${alone} TIMEOUT 300 ENVIRONMENT RC_PARAMS=seed=1)
endforeach()

# Only the tests use Open MPI's and PMIx's own headers: to check the program's declarations, and to stage a fault.
find_package(MPI REQUIRED COMPONENTS C)
set_property(TARGET MPI::MPI_C APPEND PROPERTY INTERFACE_COMPILE_DEFINITIONS OMPI_SKIP_MPICXX)
find_package(PkgConfig REQUIRED)
pkg_check_modules(pmix QUIET pmix)
find_path(PMIX_INCLUDE_DIR pmix.h HINTS ${MPI_C_INCLUDE_DIRS} ${pmix_INCLUDE_DIRS} REQUIRED)
target_include_directories(test-runtime SYSTEM PRIVATE ${PMIX_INCLUDE_DIR})
target_link_libraries(test-runtime PRIVATE MPI::MPI_C)

add_library(corrupt_mpi MODULE tests/shims/corrupt_mpi.cpp)
target_link_libraries(corrupt_mpi PRIVATE busgauge_settings MPI::MPI_C)
add_dependencies(test-launch corrupt_mpi)
