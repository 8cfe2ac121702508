# PMIx lets ranks find each other before MPI_Init. Nettle has the HMAC by which they prove their token.
pkg_check_modules(launch_libraries REQUIRED IMPORTED_TARGET pmix nettle)
target_link_libraries(busgauge_measure PRIVATE PkgConfig::launch_libraries)
