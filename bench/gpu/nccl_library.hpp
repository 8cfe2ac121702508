#pragma once

// NCCL, loaded at run time so that any build of it can be measured. Every version check is here.

#include <nccl.h>

#include <string>

#include "core/collectives.hpp"
#include "core/handles.hpp"
#include "core/measurements.hpp"

namespace busgauge::gpu {

class NcclLibrary {
  SharedLibrary library_;  // first, for the members below are looked up in it

 public:
  // An empty path takes the library that the dynamic linker finds. Throws InputError if it is unusable.
  explicit NcclLibrary(const std::string& path);

  std::string version() const;
  std::string path() const;

  // Throws RunError, or PeerError where another rank went away.
  void check(ncclResult_t status, std::string_view what) const;

  bool has_fp8(int compute_capability) const;

  // Whether it can put several ranks of one host on one GPU, and the user has not turned that off.
  bool lets_ranks_share_gpu() const;

  // Throws InputError if this NCCL lacks the operation's kind of registration.
  void require_support(const Operation& operation) const;

#define BUSGAUGE_NCCL(member, symbol) \
  decltype(&(symbol)) const member = library_.require<decltype(symbol)>(#symbol)
  BUSGAUGE_NCCL(get_version, ncclGetVersion);
  BUSGAUGE_NCCL(error_string, ncclGetErrorString);
  BUSGAUGE_NCCL(last_error, ncclGetLastError);
  BUSGAUGE_NCCL(unique_id, ncclGetUniqueId);
  BUSGAUGE_NCCL(init_rank, ncclCommInitRank);
  BUSGAUGE_NCCL(destroy, ncclCommDestroy);
  BUSGAUGE_NCCL(async_error, ncclCommGetAsyncError);
  BUSGAUGE_NCCL(create_mulsum, ncclRedOpCreatePreMulSum);
  BUSGAUGE_NCCL(group_start, ncclGroupStart);
  BUSGAUGE_NCCL(group_end, ncclGroupEnd);
  BUSGAUGE_NCCL(all_reduce, ncclAllReduce);
  BUSGAUGE_NCCL(all_gather, ncclAllGather);
  BUSGAUGE_NCCL(reduce_scatter, ncclReduceScatter);
  BUSGAUGE_NCCL(broadcast, ncclBroadcast);
  BUSGAUGE_NCCL(reduce, ncclReduce);
  BUSGAUGE_NCCL(send, ncclSend);
  BUSGAUGE_NCCL(receive, ncclRecv);
#undef BUSGAUGE_NCCL

  // Newer than the oldest header that we build with, and null where the library lacks them.
  using Allocate = ncclResult_t(void**, std::size_t);
  using Free = ncclResult_t(void*);
  using Register = ncclResult_t(ncclComm_t, void*, std::size_t, void**);
  using RegisterWindow = ncclResult_t(ncclComm_t, void*, std::size_t, void**, int);
  using Deregister = ncclResult_t(ncclComm_t, void*);
  using AllToAll = ncclResult_t(const void*, void*, std::size_t, ncclDataType_t, ncclComm_t, cudaStream_t);
  using Rooted = ncclResult_t(const void*, void*, std::size_t, ncclDataType_t, int, ncclComm_t, cudaStream_t);
  Rooted* const gather = library_.find<Rooted>("ncclGather");
  Rooted* const scatter = library_.find<Rooted>("ncclScatter");
  AllToAll* const all_to_all = library_.find<AllToAll>("ncclAlltoAll");
  Allocate* const allocate = library_.find<Allocate>("ncclMemAlloc");
  Free* const free = library_.find<Free>("ncclMemFree");
  Register* const register_buffer = library_.find<Register>("ncclCommRegister");
  Deregister* const deregister_buffer = library_.find<Deregister>("ncclCommDeregister");
  RegisterWindow* const register_window = library_.find<RegisterWindow>("ncclCommWindowRegister");
  Deregister* const deregister_window = library_.find<Deregister>("ncclCommWindowDeregister");

 private:
  int version_ = 0;
};

ncclDataType_t nccl_type_of(DataType type);

// Learns the algorithm, protocol and channels from inside NCCL, as its profiler plugin (2.28 or later).

// Before the first communicator. A site's own plugin is left in place, and then nothing is learnt.
void offer_profiler_plugin();

// Outside a trace NCCL makes no calls into the plugin.
void begin_trace();
NcclSelection end_trace();

}  // namespace busgauge::gpu
