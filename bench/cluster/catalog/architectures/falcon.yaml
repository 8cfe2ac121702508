traits: [layer_norms, fused_qkv]
refused: [alibi]
matrices: {qkv_proj: query_key_value, o_proj: dense, up_proj: dense_h_to_4h, down_proj: dense_4h_to_h}
keys: {qkv_bias: bias, output_bias: bias, mlp_bias: bias, num_key_value_heads: num_kv_heads,
       intermediate_size: ffn_hidden_size, resid_pdrop: hidden_dropout}
fixed: {expansion_ratio: 4}
defaults: {qkv_bias: false, output_bias: false, mlp_bias: false, tie_word_embeddings: true, num_key_value_heads: null,
           intermediate_size: null, activation: gelu, resid_pdrop: 0, alibi: false, multi_query: true,
           parallel_attn: true, new_decoder_architecture: false, num_ln_in_parallel_attn: null}
