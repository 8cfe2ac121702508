like: llama
traits: [linear_attention, mixer_norm]
mixer: mamba2
keys: {linear_conv_kernel_dim: mamba_d_conv, mixer_input_bias: mamba_proj_bias, convolution_bias: mamba_conv_bias,
       mixer_output_bias: mamba_proj_bias}
defaults: {num_key_value_heads: 8, attn_layer_indices: null, mamba_n_heads: 128, mamba_d_head: auto, mamba_n_groups: 1,
           mamba_d_state: 256, mamba_expand: 2, mamba_chunk_size: 256, linear_conv_kernel_dim: 4,
           mixer_input_bias: false, convolution_bias: true, mixer_output_bias: false}
