traits: [layer_norms, fused_qkv]
matrices: {qkv_proj: query_key_value, o_proj: dense, up_proj: dense_h_to_4h, down_proj: dense_4h_to_h}
keys: {qkv_bias: attention_bias, output_bias: attention_bias, activation: hidden_act, resid_pdrop: hidden_dropout}
fixed: {mlp_bias: true}
defaults: {qkv_bias: true, output_bias: true, activation: gelu, resid_pdrop: 0}
