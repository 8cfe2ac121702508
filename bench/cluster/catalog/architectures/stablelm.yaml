traits: [layer_norms]
traits_if: {use_parallel_residual: parallel_branches}
refused: [qk_layernorm]
keys: {qkv_bias: use_qkv_bias, resid_pdrop: hidden_dropout}
defaults: {qkv_bias: false, num_key_value_heads: 32, resid_pdrop: 0, use_parallel_residual: false, qk_layernorm: false}
