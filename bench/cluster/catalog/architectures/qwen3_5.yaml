traits: [qk_norm_after_each, gated_queries, linear_attention]
encoder: qwen3_5
keys: {qkv_bias: attention_bias, output_bias: attention_bias}
defaults: {qkv_bias: false, output_bias: false, num_key_value_heads: null, head_dim: 256, full_attention_interval: 4,
           layer_types: null}
