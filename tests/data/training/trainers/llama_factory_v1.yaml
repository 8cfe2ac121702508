model: Qwen/Qwen3-4B
train_dataset: data/demo.yaml
peft_config:
  name: lora
  r: 16
  lora_alpha: 32
  target_modules: q_proj,v_proj
kernel_config:
  name: liger_kernel
dist_config:
  name: fsdp2
  reshard_after_forward: false
micro_batch_size: 2
global_batch_size: 64
cutoff_len: 4096
flash_attn: flash_attention_2
enable_activation_checkpointing: false
batching_strategy: dynamic_batching
