traits: [layer_norms, parallel_branches, head_bias]
refused: [qk_layernorm]
matrices: {o_proj: dense, up_proj: fc1, down_proj: fc2}
keys: {activation: hidden_act}
fixed: {qkv_bias: true, output_bias: true, mlp_bias: true}
defaults: {num_key_value_heads: null, head_dim: null, activation: gelu_new, resid_pdrop: 0, qk_layernorm: false}
