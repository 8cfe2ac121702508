traits: [qk_norm_after_all, norms_around, attention_gate, experts, adapted_experts, linear_router]
keys: {qkv_bias: attention_bias, output_bias: attention_bias, first_k_dense_replace: num_dense_layers,
       n_shared_experts: num_shared_experts, full_attention_interval: global_attn_every_n_layers}
defaults: {qkv_bias: false, output_bias: false, num_key_value_heads: null, head_dim: 128, first_k_dense_replace: 1,
           n_shared_experts: 2, sliding_window: 1024, full_attention_interval: 4}
