# After https://github.com/axolotl-ai-cloud/axolotl/blob/067b021c8b87a9e5e380b9173c704cf7340e30f5/examples/llama-3/lora-8b.yml
base_model: meta-llama/Meta-Llama-3-8B
adapter: lora
load_in_8bit: true
lora_r: 32
lora_target_linear: true
sequence_len: 4096
micro_batch_size: 2
gradient_accumulation_steps: 4
gradient_checkpointing: true
optimizer: adamw_bnb_8bit
bf16: auto
