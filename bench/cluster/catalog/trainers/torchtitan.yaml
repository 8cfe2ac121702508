not_modelled: >
  parallelism.expert_tensor_parallel_degree=1 parallelism.expert_parallel_comm_backend=standard
  parallelism.disable_loss_parallel parallelism.*module_fqns_per_model_part parallelism.pipeline_parallel_layers_per_stage
  parallelism.pipeline_parallel_schedule_csv parallelism.pipeline_parallel_*_less_layers=1 parallelism.*symm_mem*
  parallelism.fsdp_unshard_in_current_stream parallelism.context_parallel_rotate_method=allgather
  quantize.*.enable_fsdp_float8_all_gather float8.enable_fsdp_float8_all_gather fault_tolerance.enable
  debug.deterministic debug.batch_invariant training.deterministic experimental.custom_* override.imports
  activation_remat.offload_* activation_remat.block_overrides activation_checkpoint.early_stop optim.optimizer
  dist_moe_runtime sdc_replayer model_spec.model
ignored: >
  job profiling profiler metrics lr_scheduler checkpoint checkpointer comm memory_estimation validation validator tokenizer
  vision_processor dataloader dump_folder hf_assets_path create_seed_checkpoint garbage_collector debug.* fault_tolerance.*
  model.* optimizer.* optim.* loss.* quantize.* float8.* mx.* compile.backend activation_checkpoint.*
  activation_remat.* training.dataset* training.dataloader training.max_norm training.steps training.gc_* training.seed
  training.*_graph* training.preprocess_* parallelism.spmd_backend parallelism.context_parallel_load_balancer
  parallelism.context_parallel_ptrr_mask_key parallelism.pipeline_parallel_expert_parallel_overlap
  parallelism.pipeline_parallel_max_outstanding_sends parallelism.pp_* parallelism.save_parallelism_folder
# Where a name and flavor are not the model's name.
models:
  llama3-8B: llama-3.1-8b
  llama3-70B: llama-3.1-70b
  llama3-405B: llama-3.1-405b
  llama3-1B: llama-3.2-1b
  llama3-3B: llama-3.2-3b
  llama4-17bx16e: llama-4-scout-17b-16e
  llama4-17bx128e: llama-4-maverick-17b-128e
  deepseek_v3-16B: deepseek-v2-lite
  deepseek_v3-671B: deepseek-v3
