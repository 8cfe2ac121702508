refused: pipeline compression_training sparse_attention progressive_layer_drop.enabled hybrid_engine.enabled
not_modelled: >
  compile.* amp.enabled sparse_gradients data_types.* bf16.bf16_optimizer_states fp8 graph_harvesting
  activation_checkpointing.partition_activations tensor_parallel.* data_efficiency curriculum_learning moe
  optimizer.params.torch_adam
ignored: >
  optimizer.params.* optimizer.legacy_fusion scheduler gradient_clipping steps_per_print wall_clock_breakdown
  memory_breakdown dump_state log_level zero_allow_untested_optimizer zero_force_ds_cpu_optimizer prescale_gradients
  gradient_predivide_factor gradient_allreduce_op seq_parallel_communication_data_type fp16.auto_cast fp16.*loss_scale*
  fp16.initial_scale_power fp16.*hysteresis bf16.check_overflow bf16.immediate_grad_update torch_autocast.dtype
  torch_autocast.lower_precision_safe_modules activation_checkpointing.contiguous_memory_optimization
  activation_checkpointing.number_checkpoints activation_checkpointing.synchronize_checkpoint_boundary
  activation_checkpointing.profile checkpoint aio flops_profiler comms_logger tensorboard wandb comet csv_monitor
  dataloader_drop_last elasticity autotuning comms_config monitor_config _comment*
