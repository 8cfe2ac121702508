# Open MPI and PMIx are loaded at run time. The program replaces one of Open MPI's functions: runtime/mpi_world.cpp.
target_link_options(busgauge_runtime INTERFACE LINKER:--export-dynamic-symbol=ompi_rte_abort)

# Nettle has the HMAC by which ranks prove their token.
find_path(NETTLE_INCLUDE_DIR nettle/hmac.h REQUIRED)
find_library(NETTLE_LIBRARY nettle REQUIRED)
target_include_directories(busgauge_runtime SYSTEM PRIVATE ${NETTLE_INCLUDE_DIR})
target_link_libraries(busgauge_runtime PRIVATE ${NETTLE_LIBRARY} rt)  # timers are in librt until glibc 2.34
