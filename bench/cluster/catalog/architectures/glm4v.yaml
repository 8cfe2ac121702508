traits: [fused_gate_up, norms_around]
encoder: glm4v
either_ties: true
fixed: {qkv_bias: true}
defaults: {num_key_value_heads: 2}
