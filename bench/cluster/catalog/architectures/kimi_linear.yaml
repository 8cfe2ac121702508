like: deepseek_v2
traits: [linear_attention, decay_by_feature, no_rotary]
keys: {num_experts: [num_experts, num_local_experts], num_experts_per_tok: [num_experts_per_token, num_experts_per_tok],
       n_shared_experts: [num_shared_experts, n_shared_experts], linear_num_key_heads: linear_num_heads,
       linear_num_value_heads: linear_num_heads, linear_key_head_dim: linear_head_dim,
       linear_value_head_dim: linear_head_dim}
fixed: {full_attention_interval: 4, attn_layer_offset: 0}
defaults: {first_k_dense_replace: 1, n_shared_experts: 1, q_lora_rank: null, mlp_layer_types: null, layer_types: null,
           linear_attn_config: null, linear_num_key_heads: 32, linear_num_value_heads: 32, linear_key_head_dim: 128,
           linear_value_head_dim: 128, linear_conv_kernel_dim: 4}
