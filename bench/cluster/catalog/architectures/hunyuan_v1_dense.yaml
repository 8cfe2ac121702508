traits: [qk_norm_after_all]
keys: {qkv_bias: attention_bias, output_bias: attention_bias}
defaults: {qkv_bias: false, output_bias: false, num_key_value_heads: null, head_dim: null}
