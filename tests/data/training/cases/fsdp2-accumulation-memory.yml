# After https://github.com/axolotl-ai-cloud/axolotl/blob/067b021c8b87a9e5e380b9173c704cf7340e30f5/examples/gpt-oss/README.md
base_model: openai/gpt-oss-20b
bf16: true
optimizer: adamw_torch_8bit
sequence_len: 4096
sample_packing: true
micro_batch_size: 1
gradient_accumulation_steps: 2
gradient_checkpointing: true
plugins: [axolotl.integrations.cut_cross_entropy.CutCrossEntropyPlugin]
fsdp_version: 2
fsdp_config:
  auto_wrap_policy: TRANSFORMER_BASED_WRAP
  transformer_layer_cls_to_wrap: GptOssDecoderLayer
  reshard_after_forward: true
