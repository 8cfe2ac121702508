traits: [linear_attention, qk_norm_after_each]
mixer: short_convolution
matrices: {o_proj: out_proj, gate_proj: w1, up_proj: w3, down_proj: w2}
keys: {intermediate_size: [block_ff_dim, intermediate_size], tie_word_embeddings: [tie_embedding, tie_word_embeddings],
       linear_conv_kernel_dim: conv_L_cache, attn_layer_indices: full_attn_idxs, mixer_input_bias: conv_bias,
       convolution_bias: conv_bias, mixer_output_bias: conv_bias}
fixed: {full_attention_interval: 1}
defaults: {tie_word_embeddings: true, num_key_value_heads: 8, head_dim: null, intermediate_size: 12288,
           layer_types: null, attn_layer_indices: null, linear_conv_kernel_dim: 3, mixer_input_bias: false,
           convolution_bias: false, mixer_output_bias: false, block_auto_adjust_ff_dim: true,
           block_ffn_dim_multiplier: 1, block_multiple_of: 256}
