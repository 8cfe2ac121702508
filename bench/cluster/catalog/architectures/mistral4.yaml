like: deepseek_v2
defaults: {n_shared_experts: 1, q_lora_rank: 1024, kv_lora_rank: 256, qk_nope_head_dim: 64}
