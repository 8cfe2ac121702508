// The program declares what it uses of Open MPI and PMIx itself. Here that is held against their own headers.

#include <gtest/gtest.h>
#include <mpi.h>
#include <pmix.h>

#include <cstddef>
#include <tuple>

#include "runtime/mpi_library.hpp"
#include "runtime/pmix_library.hpp"

namespace busgauge {
namespace {

TEST(MpiLibrary, HasTheTypesAndAddressesOfTheHeader) {
  using runtime::MpiLibrary;
  const MpiLibrary& mpi = runtime::mpi_library();
  // A comparison compiles only if the types are the same.
  EXPECT_TRUE(std::tuple(mpi.world, mpi.errors_return, mpi.sum, mpi.max) ==
              std::tuple(MPI_COMM_WORLD, MPI_ERRORS_RETURN, MPI_SUM, MPI_MAX));
  EXPECT_TRUE(std::tuple(mpi.int8, mpi.uint8, mpi.uint16, mpi.int32, mpi.uint32, mpi.int64, mpi.uint64,
                         mpi.fp32, mpi.fp64) == std::tuple(MPI_INT8_T, MPI_UINT8_T, MPI_UINT16_T, MPI_INT32_T,
                                                           MPI_UINT32_T, MPI_INT64_T, MPI_UINT64_T, MPI_FLOAT,
                                                           MPI_DOUBLE));
  EXPECT_TRUE(mpi.init_thread == MPI_Init_thread && mpi.finalize == MPI_Finalize &&
              mpi.error_string == MPI_Error_string && mpi.get_library_version == MPI_Get_library_version &&
              mpi.comm_rank == MPI_Comm_rank && mpi.comm_size == MPI_Comm_size &&
              mpi.comm_group == MPI_Comm_group && mpi.comm_create_group == MPI_Comm_create_group &&
              mpi.comm_free == MPI_Comm_free && mpi.comm_create_errhandler == MPI_Comm_create_errhandler &&
              mpi.comm_set_errhandler == MPI_Comm_set_errhandler &&
              mpi.errhandler_free == MPI_Errhandler_free && mpi.group_incl == MPI_Group_incl &&
              mpi.group_free == MPI_Group_free && mpi.op_create == MPI_Op_create && mpi.test == MPI_Test);
  EXPECT_TRUE(mpi.allreduce == MPI_Allreduce && mpi.iallreduce == MPI_Iallreduce &&
              mpi.allgather == MPI_Allgather && mpi.allgatherv == MPI_Allgatherv &&
              mpi.alltoall == MPI_Alltoall && mpi.bcast == MPI_Bcast && mpi.reduce == MPI_Reduce &&
              mpi.reduce_scatter == MPI_Reduce_scatter && mpi.sendrecv == MPI_Sendrecv);
  EXPECT_EQ(MpiLibrary::in_place(), MPI_IN_PLACE);
  EXPECT_EQ(MPI_STATUS_IGNORE, nullptr);
  static_assert(MpiLibrary::success == MPI_SUCCESS && MpiLibrary::thread_funneled == MPI_THREAD_FUNNELED);
  static_assert(MpiLibrary::proc_null == MPI_PROC_NULL);
  static_assert(MpiLibrary::longest_text >= MPI_MAX_ERROR_STRING + MPI_MAX_LIBRARY_VERSION_STRING);
}

TEST(PmixLibrary, HasTheLayoutsAndConstantsOfTheHeader) {
  namespace pmix = runtime::pmix;
  static_assert(sizeof(pmix::Process) == sizeof(pmix_proc_t) &&
                offsetof(pmix::Process, rank) == offsetof(pmix_proc_t, rank));
  static_assert(sizeof(pmix::Value) == sizeof(pmix_value_t) &&
                offsetof(pmix::Value, data) == offsetof(pmix_value_t, data));
  static_assert(sizeof(pmix::Info) == sizeof(pmix_info_t) &&
                offsetof(pmix::Info, value) == offsetof(pmix_info_t, value));
  static_assert(offsetof(pmix::PublishedData, value) == offsetof(pmix_pdata_t, value));
  static_assert(sizeof(pmix::Status) == sizeof(pmix_status_t) &&
                sizeof(pmix::global_scope) == sizeof(pmix_scope_t));
  static_assert(pmix::success == PMIX_SUCCESS && pmix::global_scope == PMIX_GLOBAL);
  static_assert(pmix::bool_type == PMIX_BOOL && pmix::string_type == PMIX_STRING);
  EXPECT_STREQ(pmix::collect_data_key, PMIX_COLLECT_DATA);
  EXPECT_STREQ(pmix::optional_key, PMIX_OPTIONAL);
  EXPECT_STREQ(pmix::hostname_key, PMIX_HOSTNAME);
}

}  // namespace
}  // namespace busgauge
