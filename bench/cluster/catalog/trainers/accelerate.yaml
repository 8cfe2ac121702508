# As of accelerate 1.16.
refused: use_cpu
not_modelled: fp8_config megatron_lm_config kt_config fsdp_config
ignored: >
  compute_environment debug machine_rank num_machines gpu_ids main_process_* main_training_function rdzv_* same_network
  enable_cpu_affinity mpirun_config downcast_bf16 tpu_* command_file commands ipex_config dynamo_config.dynamo_mode
  dynamo_config.dynamo_use_* deepspeed_config.deepspeed_hostfile deepspeed_config.deepspeed_*_filter
  deepspeed_config.deepspeed_multinode_launcher deepspeed_config.deepspeed_moe_layer_cls_names
  deepspeed_config.gradient_clipping deepspeed_config.zero3_init_flag deepspeed_config.zero3_save_16bit_model
  deepspeed_config.offload_*_nvme_path deepspeed_config.seq_parallel_communication_data_type
