traits: [experts, router_last]
traits_if: {use_qk_norm: qk_norm_after_all}
keys: {qkv_bias: attention_bias, num_experts: [n_routed_experts, num_local_experts]}
defaults: {qkv_bias: false, num_key_value_heads: 8, head_dim: null, use_qk_norm: false, first_k_dense_replace: 1,
           n_shared_experts: 1}
