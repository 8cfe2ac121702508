# After https://github.com/axolotl-ai-cloud/axolotl/blob/067b021c8b87a9e5e380b9173c704cf7340e30f5/examples/qwen3.5/README.md
base_model: Qwen/Qwen3.5-9B
bf16: auto
optimizer: adamw_bnb_8bit
sequence_len: 4096
micro_batch_size: 1
gradient_accumulation_steps: 4
gradient_checkpointing: true
attn_implementation: flash_attention_2
