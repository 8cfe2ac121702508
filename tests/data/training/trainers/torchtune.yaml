model:
  _component_: torchtune.models.qwen2_5.qlora_qwen2_5_1_5b_instruct
  lora_attn_modules: [q_proj, output_proj]
  apply_lora_to_mlp: True
  lora_rank: 64
  lora_alpha: 128
tokenizer:
  max_seq_len: 4096
dataset:
  packed: True
batch_size: 2
gradient_accumulation_steps: 8
optimizer:
  _component_: bitsandbytes.optim.PagedAdamW8bit
  lr: 3e-4
loss:
  _component_: torchtune.modules.loss.LinearCrossEntropyLoss
compile: True
dtype: bf16
enable_activation_checkpointing: True
enable_activation_offloading: True
fsdp_cpu_offload: True
custom_sharded_layers: [tok_embeddings]
