compute_environment: LOCAL_MACHINE
distributed_type: FSDP
num_processes: 8
mixed_precision: fp16
dynamo_config:
  dynamo_backend: INDUCTOR
fsdp_config:
  fsdp_version: 2
  fsdp_activation_checkpointing: true
  fsdp_reshard_after_forward: false
  fsdp_forward_prefetch: true
parallelism_config:
  parallelism_config_cp_size: 2
