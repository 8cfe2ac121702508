# DeepSpeed's zero_optimization. Each key may start with stage3_.
refused: zero_quantized_* zenflow mics_shard_size=-1
not_modelled: >
  reduce_scatter=true use_multi_rank_bucket_allreduce=true contiguous_gradients=true allgather_partitions=true
  allgather_sequential use_all_reduce_for_fetch_params module_granularity_threshold offload_optimizer.ratio=1
  offload_optimizer.super_offload zeropp_loco_param legacy_stage1 offload_*.device
ignored: >
  allgather_bucket_size sub_group_size round_robin_gradients gather_*_weights_on_model_save load_from_fp32_weights
  elastic_checkpoint ignore_unused_parameters model_persistence_threshold memory_efficient_linear leaf_module
  pipeline_loading_checkpoint override_module_apply log_trace_cache_warnings enable_sanity_checks
  mics_hierarchical_params_gather save_muon_momentum_buffer_in_memory cpu_offload_use_pin_memory offload_*.pin_memory
  offload_*.nvme_path offload_*.buffer_* offload_*.max_in_cpu offload_*.pipeline_* offload_*.fast_init
  offload_*.cpuadam_cores_perc
