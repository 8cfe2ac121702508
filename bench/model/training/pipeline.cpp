#include "model/training/pipeline.hpp"

#include <algorithm>

#include "model/training/conventions.hpp"
#include "model/training/modules.hpp"

namespace busgauge::model {
namespace {

// The forward passes that a rank runs before it begins to alternate.
int warm_up_passes(const Job& job, int rank, int micro_batches) {
  const int later_ranks = job.pipeline - rank - 1;
  const int passes =
      job.virtual_stages == 1 ? later_ranks : 2 * later_ranks + (job.virtual_stages - 1) * job.pipeline;
  return std::min(passes, micro_batches * job.virtual_stages);
}

// When the last pass ends, if each starts as soon as its rank is free and its input has arrived.
Seconds pipeline_length(const Job& job, std::span<const MeasuredCompute> chunks, Seconds send,
                        int micro_batches) {
  struct RankState {
    std::vector<PipelinePass> passes;
    std::size_t next = 0;
    Seconds free{};
  };
  std::vector<RankState> ranks;
  for (int rank = 0; rank < job.pipeline; ++rank)
    ranks.push_back({pipeline_passes(job, rank, micro_batches)});
  // A micro-batch goes forward through all chunks and then back, so it has done some number of those hops.
  std::vector<std::size_t> hops(micro_batches);
  std::vector<Seconds> arrival(micro_batches);
  const Seconds in_pass = overlaps_sends(job) ? Seconds{} : send;
  for (bool moved = true; moved;) {
    moved = false;
    for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
      for (RankState& state = ranks[rank]; state.next < state.passes.size(); ++state.next) {
        const auto [forward, own_chunk, batch] = state.passes[state.next];
        const std::size_t chunk = own_chunk * ranks.size() + rank;
        if (hops[batch] != (forward ? chunk : 2 * chunks.size() - 1 - chunk)) break;
        state.free = std::max(state.free, arrival[batch]) + in_pass +
                     (forward ? chunks[chunk].forward : chunks[chunk].backward);
        arrival[batch] = state.free + send - in_pass;
        ++hops[batch];
        moved = true;
      }
    }
  }
  return std::ranges::max_element(ranks, {}, &RankState::free)->free;
}

}  // namespace

// Where the layers do not divide evenly, the embedding and the head count as one each. torchtitan always does
// so.
std::vector<std::size_t> split_into_chunks(const Job& job) {
  const std::size_t chunks = static_cast<std::size_t>(job.pipeline) * job.virtual_stages;
  const std::size_t layers = job.model.layers.size();
  const bool counts_ends = layers % chunks != 0 || job.framework == Framework::torchtitan;
  const std::size_t counted = counts_ends ? layers + 2 : layers;
  std::vector<std::size_t> ends;
  for (std::size_t chunk = 1; chunk < chunks; ++chunk)
    ends.push_back(chunk * (counted / chunks) + std::min(chunk, counted % chunks) + (counts_ends ? 0 : 1));
  ends.push_back(layers + 2);
  return ends;
}

Bytes pipeline_send_bytes(const Job& job) {
  const Count tokens = divide_up(job.local_tokens(), is_sequence_parallel(job) ? job.tensor_ranks() : 1);
  return bytes_of(tokens * job.model.hidden * job.model.streams, job.param_type);
}

std::vector<PipelinePass> pipeline_passes(const Job& job, int rank, int micro_batches) {
  const int chunks = job.virtual_stages;
  // As many micro-batches as there are ranks pass one chunk before any passes the next.
  const auto pass = [&](bool forward, int number) {
    const int chunk = number / job.pipeline % chunks;
    return PipelinePass{forward, forward ? chunk : chunks - 1 - chunk,
                        number / (job.pipeline * chunks) * job.pipeline + number % job.pipeline};
  };
  const int total = micro_batches * chunks;
  const int ahead = warm_up_passes(job, rank, micro_batches);
  std::vector<PipelinePass> passes;
  passes.reserve(2 * static_cast<std::size_t>(total));
  for (int number = 0; number < total + ahead; ++number) {
    if (number < total) passes.push_back(pass(true, number));
    if (number >= ahead) passes.push_back(pass(false, number - ahead));
  }
  return passes;
}

double micro_batches_in_flight(const Job& job, int rank) {
  if (job.pipeline_schedule == PipelineSchedule::sequential) return 1;
  const double chunks = warm_up_passes(job, rank, job.grad_accum) + 1;
  return std::min<double>(job.grad_accum, chunks / job.virtual_stages);
}

Seconds pipeline_bubble(const Job& job, std::span<const MeasuredCompute> chunks, Seconds send) {
  std::vector<Seconds> work(job.pipeline);
  Seconds all{};
  for (std::size_t chunk = 0; chunk < chunks.size(); ++chunk) {
    const Seconds passes = chunks[chunk].total() + (overlaps_sends(job) ? Seconds{} : 2 * send);
    work[chunk % work.size()] += passes;
    all += passes;
  }
  const Seconds busiest = std::ranges::max(work);
  if (job.pipeline_schedule == PipelineSchedule::sequential) return (all - busiest) * job.grad_accum;
  // Once the pipeline is full, each further round of micro-batches adds what the one before it did.
  const int played = std::min(job.grad_accum, 3 * job.pipeline + job.grad_accum % job.pipeline);
  Seconds length = pipeline_length(job, chunks, send, played);
  if (played < job.grad_accum) {
    const Seconds round = length - pipeline_length(job, chunks, send, played - job.pipeline);
    length += std::max(round / job.pipeline, busiest) * (job.grad_accum - played);
  }
  return std::max(Seconds{}, length - busiest * job.grad_accum);
}

}  // namespace busgauge::model
