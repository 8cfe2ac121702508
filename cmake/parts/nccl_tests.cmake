# Under these names busgauge stands in for nccl-tests. They are copies of one small launcher, in a folder of their own,
# so that they never shadow the real programs unless that folder is put on PATH.
include(GNUInstallDirs)
set(stand_in_folder busgauge/nccl-tests)
file(RELATIVE_PATH installed_program ${CMAKE_INSTALL_FULL_LIBEXECDIR}/${stand_in_folder}
     ${CMAKE_INSTALL_FULL_BINDIR}/busgauge)

add_executable(busgauge-stand-in bench/cli/nccl_tests/launcher.c)
target_compile_definitions(busgauge-stand-in PRIVATE BUSGAUGE_INSTALLED_PROGRAM="${installed_program}")
target_compile_options(busgauge-stand-in PRIVATE -Wall -Wextra $<$<BOOL:${BUSGAUGE_WERROR}>:-Werror>)
# The build's linker flags are written for C++. It still needs only libc.
set_target_properties(busgauge-stand-in PROPERTIES LINKER_LANGUAGE CXX)
target_link_options(busgauge-stand-in PRIVATE -s LINKER:--as-needed)

set(stand_ins "")
foreach(collective all_reduce all_gather reduce_scatter alltoall alltoallv broadcast reduce gather scatter sendrecv
                   hypercube bisection)
  foreach(suffix _perf _perf_mpi)
    set(stand_in ${PROJECT_BINARY_DIR}/nccl-tests/${collective}${suffix})
    # Copying over a link of an older build would overwrite busgauge itself.
    if(IS_SYMLINK ${stand_in})
      file(REMOVE ${stand_in})
    endif()
    add_custom_command(OUTPUT ${stand_in} DEPENDS busgauge-stand-in VERBATIM
                       COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_FILE:busgauge-stand-in> ${stand_in})
    list(APPEND stand_ins ${stand_in})
  endforeach()
endforeach()
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/nccl-tests)
add_custom_target(stand-ins ALL DEPENDS ${stand_ins})
add_dependencies(busgauge stand-ins)
install(PROGRAMS ${stand_ins} DESTINATION ${CMAKE_INSTALL_LIBEXECDIR}/${stand_in_folder})
