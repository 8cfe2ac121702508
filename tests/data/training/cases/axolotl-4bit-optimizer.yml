# After https://github.com/axolotl-ai-cloud/axolotl/blob/067b021c8b87a9e5e380b9173c704cf7340e30f5/examples/qwen3/32b-qlora.yaml
base_model: Qwen/Qwen3-32B
adapter: qlora
load_in_4bit: true
lora_r: 16
lora_target_modules: [q_proj, k_proj, v_proj, o_proj, up_proj, down_proj]
sequence_len: 2048
micro_batch_size: 1
gradient_accumulation_steps: 2
gradient_checkpointing: true
optimizer: adamw_torch_4bit
bf16: auto
