#pragma once

// Open MPI, loaded at run time, so that one build works with version 4, with version 5 and with none. Both
// are libmpi.so.40 and share this interface. A test holds these declarations against mpi.h.

#include <cstddef>

#include "core/handles.hpp"

struct ompi_communicator_t;
struct ompi_datatype_t;
struct ompi_errhandler_t;
struct ompi_group_t;
struct ompi_op_t;
struct ompi_request_t;
struct ompi_status_public_t;

namespace busgauge::runtime {

class MpiLibrary {
  SharedLibrary library_;  // first, for the members below are looked up in it

 public:
  explicit MpiLibrary(SharedLibrary library) : library_(std::move(library)) {}

  // A handle is the address of one of the library's objects, whose sizes do not matter here.
  using Comm = ompi_communicator_t*;
  using Datatype = ompi_datatype_t*;
  using Errhandler = ompi_errhandler_t*;
  using Group = ompi_group_t*;
  using Op = ompi_op_t*;
  using Request = ompi_request_t*;
  using Status = ompi_status_public_t;

  static constexpr int success = 0;
  static constexpr int thread_funneled = 1;
  static constexpr int proc_null = -2;
  // MPI_MAX_ERROR_STRING is chosen when Open MPI is configured, up to this.
  static constexpr std::size_t longest_text = 1024;
  static void* in_place() { return reinterpret_cast<void*>(1); }

#define BUSGAUGE_MPI(member, symbol, ...) \
  decltype(library_.require<__VA_ARGS__>("")) const member = library_.require<__VA_ARGS__>(#symbol)
  BUSGAUGE_MPI(world, ompi_mpi_comm_world, ompi_communicator_t);
  BUSGAUGE_MPI(errors_return, ompi_mpi_errors_return, ompi_errhandler_t);
  BUSGAUGE_MPI(sum, ompi_mpi_op_sum, ompi_op_t);
  BUSGAUGE_MPI(max, ompi_mpi_op_max, ompi_op_t);
  BUSGAUGE_MPI(int8, ompi_mpi_int8_t, ompi_datatype_t);
  BUSGAUGE_MPI(uint8, ompi_mpi_uint8_t, ompi_datatype_t);
  BUSGAUGE_MPI(uint16, ompi_mpi_uint16_t, ompi_datatype_t);
  BUSGAUGE_MPI(int32, ompi_mpi_int32_t, ompi_datatype_t);
  BUSGAUGE_MPI(uint32, ompi_mpi_uint32_t, ompi_datatype_t);
  BUSGAUGE_MPI(int64, ompi_mpi_int64_t, ompi_datatype_t);
  BUSGAUGE_MPI(uint64, ompi_mpi_uint64_t, ompi_datatype_t);
  BUSGAUGE_MPI(fp32, ompi_mpi_float, ompi_datatype_t);
  BUSGAUGE_MPI(fp64, ompi_mpi_double, ompi_datatype_t);

  BUSGAUGE_MPI(init_thread, MPI_Init_thread, int(int*, char***, int, int*));
  BUSGAUGE_MPI(finalize, MPI_Finalize, int());
  BUSGAUGE_MPI(error_string, MPI_Error_string, int(int, char*, int*));
  BUSGAUGE_MPI(get_library_version, MPI_Get_library_version, int(char*, int*));
  BUSGAUGE_MPI(comm_rank, MPI_Comm_rank, int(Comm, int*));
  BUSGAUGE_MPI(comm_size, MPI_Comm_size, int(Comm, int*));
  BUSGAUGE_MPI(comm_group, MPI_Comm_group, int(Comm, Group*));
  BUSGAUGE_MPI(comm_create_group, MPI_Comm_create_group, int(Comm, Group, int, Comm*));
  BUSGAUGE_MPI(comm_free, MPI_Comm_free, int(Comm*));
  BUSGAUGE_MPI(comm_create_errhandler, MPI_Comm_create_errhandler,
               int(void (*)(Comm*, int*, ...), Errhandler*));
  BUSGAUGE_MPI(comm_set_errhandler, MPI_Comm_set_errhandler, int(Comm, Errhandler));
  BUSGAUGE_MPI(errhandler_free, MPI_Errhandler_free, int(Errhandler*));
  BUSGAUGE_MPI(group_incl, MPI_Group_incl, int(Group, int, const int*, Group*));
  BUSGAUGE_MPI(group_free, MPI_Group_free, int(Group*));
  BUSGAUGE_MPI(op_create, MPI_Op_create, int(void (*)(void*, void*, int*, Datatype*), int, Op*));
  BUSGAUGE_MPI(test, MPI_Test, int(Request*, int*, Status*));

  BUSGAUGE_MPI(allreduce, MPI_Allreduce, int(const void*, void*, int, Datatype, Op, Comm));
  BUSGAUGE_MPI(iallreduce, MPI_Iallreduce, int(const void*, void*, int, Datatype, Op, Comm, Request*));
  BUSGAUGE_MPI(allgather, MPI_Allgather, int(const void*, int, Datatype, void*, int, Datatype, Comm));
  BUSGAUGE_MPI(allgatherv, MPI_Allgatherv,
               int(const void*, int, Datatype, void*, const int*, const int*, Datatype, Comm));
  BUSGAUGE_MPI(alltoall, MPI_Alltoall, int(const void*, int, Datatype, void*, int, Datatype, Comm));
  BUSGAUGE_MPI(bcast, MPI_Bcast, int(void*, int, Datatype, int, Comm));
  BUSGAUGE_MPI(reduce, MPI_Reduce, int(const void*, void*, int, Datatype, Op, int, Comm));
  BUSGAUGE_MPI(reduce_scatter, MPI_Reduce_scatter, int(const void*, void*, const int*, Datatype, Op, Comm));
  BUSGAUGE_MPI(sendrecv, MPI_Sendrecv,
               int(const void*, int, Datatype, int, int, void*, int, Datatype, int, int, Comm, Status*));
#undef BUSGAUGE_MPI
};

// Loads it at the first call. Throws InputError if this host has no Open MPI.
const MpiLibrary& mpi_library();

}  // namespace busgauge::runtime
