# Under these names busgauge stands in for nccl-tests. The links have a folder of their own, so that they never
# shadow the real programs unless that folder is put on PATH.
include(GNUInstallDirs)
set(installed_links ${CMAKE_INSTALL_LIBEXECDIR}/busgauge/nccl-tests)
file(RELATIVE_PATH installed_program ${CMAKE_INSTALL_FULL_LIBEXECDIR}/busgauge/nccl-tests
     ${CMAKE_INSTALL_FULL_BINDIR}/busgauge)
set(staged_links ${PROJECT_BINARY_DIR}/CMakeFiles/nccl-tests-links)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/nccl-tests ${staged_links})
foreach(collective all_reduce all_gather reduce_scatter alltoall broadcast reduce sendrecv)
  file(CREATE_LINK ../busgauge ${PROJECT_BINARY_DIR}/nccl-tests/${collective}_perf SYMBOLIC)
  file(CREATE_LINK ${installed_program} ${staged_links}/${collective}_perf SYMBOLIC)
endforeach()
install(DIRECTORY ${staged_links}/ DESTINATION ${installed_links})
