base_model: Qwen/Qwen3-30B-A3B
plugins: [axolotl.integrations.cut_cross_entropy.CutCrossEntropyPlugin]
adapter: qlora
load_in_4bit: true
quantize_moe_experts: true
lora_r: 16
lora_alpha: 32
lora_dropout: 0.05
peft_use_dora: true
lora_target_modules: [q_proj, o_proj]
lora_target_parameters: [mlp.experts.down_proj]
lora_modules_to_save: [embed_tokens, lm_head]
sequence_len: 8192
sample_packing: true
attn_implementation: flash_attention_2
micro_batch_size: 2
gradient_accumulation_steps: 4
gradient_checkpointing: true
gradient_checkpointing_kwargs:
  use_reentrant: false
activation_offloading: true
tiled_mlp: true
optimizer: adamw_torch_4bit
learning_rate: 0.0002
use_scattermoe: true
accelerator_config:
  gradient_accumulation_kwargs:
    sync_each_batch: true
fsdp_version: 2
dp_replicate_size: 2
dp_shard_size: 4
fsdp_config:
  offload_params: true
  reshard_after_forward: false
  state_dict_type: FULL_STATE_DICT
