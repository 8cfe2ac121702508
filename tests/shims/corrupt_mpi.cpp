// Preloaded into one rank, this flips a bit in the output of every large fp32 all-reduce.

#include <mpi.h>

extern "C" int MPI_Allreduce(const void* send, void* receive, int count, MPI_Datatype type, MPI_Op reduction,
                             MPI_Comm communicator) {
  const int status = PMPI_Allreduce(send, receive, count, type, reduction, communicator);
  if (type == MPI_FLOAT && count >= 1024) static_cast<unsigned char*>(receive)[400] ^= 1;
  return status;
}
