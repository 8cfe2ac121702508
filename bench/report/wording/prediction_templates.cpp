#include <vector>

#include "report/wording/templates.hpp"
#include "report/wording/wording.hpp"

namespace busgauge::report {

std::span<const Template> prediction_templates() {
  static const std::vector<Template> templates{
      // Hardware, and what was assumed about it
      {Code::hardware,
       "[{nodes} nodes of ]{gpus} x {gpu}[, NVLink bridges of {bridge}][{nvswitch?}, NVSwitch][ across "
       "{domain} GPUs][, PCIe {pcie}][, {gpus_per_switch} GPUs per switch][, {sockets} sockets][, P2P "
       "{p2p}][, {nics} x {gbps:g} Gb/s {fabric}][, oversubscribed {oversubscription:g}:1]"},
      {Code::assumed_value, "{key}: {value:g}"},
      {Code::assumed_limit, "{key}: {value} (all that this GPU can do)"},
      {Code::assumed_dense_rate,
       "gpu.bf16_tflops: {tflops:g} is the dense rate, not the doubled one with sparsity"},
      {Code::assumed_nic_rate, "network.gbps: {gbps:g} is one NIC's rate, not the node's total"},
      {Code::assumed_nvlink_within_node, "nvlink.domain: {gpus} (this GPU's NVLink ends at the node)"},
      {Code::assumed_same_gpu, "measurements of the {measured} hold for the {gpu}"},
      {Code::assumed_rank_order, "measured ranks of unknown place fill nodes of {gpus}, in order"},
      {Code::assumed_partial_run, "{file} did not finish; what it measured is used"},

      // expect
      {Code::pcie_varies,
       "PCIe servers with the same cards differ by a factor of two or more. Ask the vendor for `nvidia-smi "
       "topo -m`, the CPU model and its NUMA setting, whether ACS and the IOMMU are off, and a run on this "
       "very server, with and without NCCL_P2P_LEVEL=SYS.",
       "busgauge run --out vendor.jsonl  # or: all_reduce_perf -b 1M -e 1G -f 2 -g {gpus}"},
      {Code::p2p_would_help,
       "NCCL stages this traffic in host memory. With P2P on (`pcie: \\{p2p: on}`), large messages are "
       "modelled {gain:.1f} times as fast, if the board handles it.",
       "{setting:fix}"},
      {Code::more_nodes_assumed, "{system} has {gpus} GPUs; larger groups are on more nodes like its own."},
      {Code::collective_unvalidated, "The model is not validated for broadcast and reduce."},
      {Code::domains_unvalidated,
       "More than four ranks across NVLink domains are unvalidated: no usable measurement is published."},

      // predict
      {Code::system_not_ranked, "This system is not ranked: no job could be laid out on it."},
      {Code::host_memory_figures, caveat_of(RunKind::host_memory)},
      {Code::shared_gpu_figures, caveat_of(RunKind::shared_gpu)},
      {Code::job_left_out, "[{strategy} for {model} with ]{gpus} GPUs is left out: {reason}."},
      {Code::currencies_differ,
       "Prices are left out: they are in {currencies:and}. Convert them to one currency."},
      {Code::currency_assumed,
       "It names no currency, and is taken to be in {currency} like the other prices."},
      {Code::price_missing, "It has no price, so it is not considered for the budget."},
      {Code::power_left_out,
       "[{priced?}Its file has no power_w|It is not given], so the cost of owning leaves out power."},
      {Code::tight_fit,
       "Its best job for {model} fills {filled} of each GPU's memory: try it before relying on it."},
      {Code::launch_bound,
       "Its best job for {model} waits {waiting} of a step for kernel launches, priced for a slow host CPU. "
       "A faster one takes less, which the range allows for.",
       "[{compute_modelled?}--compute FORWARD_S,BACKWARD_S]"},
      {Code::too_close_to_call,
       "Too close to call against {other} for {model}: the gap is within the prediction's uncertainty."},
      {Code::sequence_too_long, "It has {positions} positions, fewer than the sequence length.",
       "--seq-len {positions}"},
      {Code::experts_in_4_bits,
       "Its experts are counted in 4 bits. Under transformers 5, bitsandbytes leaves them in 16 unless the "
       "trainer packs them, as axolotl's quantize_moe_experts does."},
      {Code::job_needs_more_nodes,
       "It has {gpus} GPUs, so larger jobs are priced on more nodes of its kind[: {hardware}]."},
      {Code::gpu_unknown,
       "Its GPU is unknown, so [{untimed?}only communication is priced|the step leaves out the optimizer and "
       "buffer copies].",
       "[{untimed?}--compute FORWARD_S,BACKWARD_S]"},
      {Code::fp32_priced_as_bf16,
       "The weights are fp32, but GEMMs are timed as in bf16, as under autocast. Without it they take "
       "several times as long."},
      {Code::adapter_types_differ,
       "Adapters stay in fp32 under ddp and tp. FSDP and ZeRO cast them, which computes faster."},
      {Code::prediction_unvalidated,
       "Some of its jobs rest on {parts:and}, which too few measured steps confirm. Their ranges are wider."},
      {Code::host_memory_exceeded,
       "Its best job offloads {needed_gb:.0f} GB to each node, which has {host_gb:.0f} GB."},
      {Code::host_memory_unknown,
       "Its best job offloads {needed_gb:.0f} GB to each node. Give host_memory_gb in a system file to have "
       "that "
       "checked."},
      {Code::gradients_kept_whole,
       "FSDP is taken to reduce gradients only in a step's last micro-batch, as current accelerate does, so "
       "every "
       "GPU holds all of them until then.",
       "--sync-each-batch on"},
      {Code::pipeline_uneven,
       "Its {layers} layers do not divide evenly into {stages} stages. The embedding and the head count as a "
       "layer "
       "each, and the earlier stages take what is left over."},
      {Code::vocabulary_padded, "Its vocabulary is padded to a multiple of {tp} for tensor parallelism."},
      {Code::routing_assumed_even,
       "Tokens are taken to spread evenly over its experts. With uneven routing, all ranks wait for the "
       "busiest."},
      {Code::model_scaled,
       "It is {model}'s shape scaled to {layers} layers of width {hidden}, with an MLP of {intermediate}."},
      {Code::image_encoder_idle,
       "Its image or audio encoder is stored and sent, but gets no adapters and no compute time."},
      {Code::indexer_idle,
       "Its sparse attention is priced as full attention, as transformers runs it, and its indexer gets no "
       "compute time."},
      {Code::weights_unpacked,
       "Its weights are counted as unpacked for training; --qlora keeps them in 4 bits."},
      {Code::head_assumed,
       "It is priced with an output head and a loss over the vocabulary, which {architecture} lacks."},

      // Changes that would help a job
      {Code::job_flags, "{flags:spaces}"},
      {Code::batch_changes, "changes the global batch from {before} to {after}"},
      {Code::precision_changes,
       "changes the precision: [{frozen?}frozen weights|{optimizer?}optimizer state|{updates?}weight "
       "updates|gradients] in {bits} bits"},
      {Code::adapters_only, "trains only adapters"},
      {Code::host_memory_needed, "needs {needed_gb:.0f} GB of host memory"},
      {Code::more_gpus, "{gpus} GPUs"},
      {Code::nvlink_bridges, "NVLink bridges of {gpus}"},
      {Code::p2p_everywhere, "P2P between all GPUs ({setting})"},
      {Code::faster_nics, "NICs of {gbps:g} Gb/s"},
      {Code::more_nics, "{nics} NICs per node"},
      {Code::roce_for_tcp, "RoCE in place of TCP"},

  };
  return templates;
}

}  // namespace busgauge::report
