# cmake --install, the man page, and CPack's .deb and tarball. pip's wheel holds what is installed here.
include(GNUInstallDirs)

# busgauge looks for its worker beside itself, so the installed tree can be moved.
install(TARGETS busgauge)
set_target_properties(busgauge PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)  # for libraries outside the system's folders
if(TARGET busgauge-gpu)
  install(TARGETS busgauge-gpu)
endif()
install(FILES README.md CHANGELOG.md TYPE DOC)
install(DIRECTORY docs deploy TYPE DOC)
install(PROGRAMS scripts/nightly scripts/slurm-job scripts/slurm-health-check
        DESTINATION ${CMAKE_INSTALL_LIBEXECDIR}/busgauge)

# The notices that tools/build-libraries keeps for the libraries that are linked in.
if(IS_DIRECTORY ${CSV_INCLUDE_DIR}/../licenses)
  install(DIRECTORY ${CSV_INCLUDE_DIR}/../licenses TYPE DOC)
endif()
if(BUSGAUGE_PORTABLE)
  set_target_properties(busgauge busgauge-gpu PROPERTIES SKIP_BUILD_RPATH ON INSTALL_RPATH ""
                                                         INSTALL_RPATH_USE_LINK_PATH OFF)
endif()

# The page is made from the program's own help, so it needs a program that runs here.
if(NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR)
  set(man_page ${PROJECT_BINARY_DIR}/busgauge.1)
  set(man_sources ${PROJECT_SOURCE_DIR}/cmake/man_page.cmake ${PROJECT_SOURCE_DIR}/cmake/busgauge.1.in)
  set(man_program ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:busgauge>)
  add_custom_command(OUTPUT ${man_page} DEPENDS busgauge ${man_sources} VERBATIM
                     COMMAND ${CMAKE_COMMAND} "-Dprogram=${man_program}" -Dversion=${PROJECT_VERSION}
                             -Dpage=${man_page} -P ${PROJECT_SOURCE_DIR}/cmake/man_page.cmake)
  add_custom_target(man-page ALL DEPENDS ${man_page})
  install(FILES ${man_page} DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_CONTACT "The busgauge developers")
set(CPACK_PACKAGE_FILE_NAME busgauge-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "Measures NCCL collectives on each tier of a cluster, finds what makes it slow
or hang, and prices a training step from the result.")
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS libcurl4)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libnccl2, openmpi-bin")
include(CPack)
