traits: [linear_attention, no_rotary]
mixer: mamba
keys: {full_attention_interval: attn_layer_period, decoder_sparse_step: expert_layer_period,
       num_experts: [num_experts, num_local_experts], moe_intermediate_size: intermediate_size,
       linear_conv_kernel_dim: mamba_d_conv, mixer_input_bias: mamba_proj_bias, convolution_bias: mamba_conv_bias,
       mixer_output_bias: mamba_proj_bias}
fixed: {fewest_experts: 2}
defaults: {num_key_value_heads: 8, head_dim: null, full_attention_interval: 8, attn_layer_offset: 4,
           decoder_sparse_step: 2, expert_layer_offset: 1, num_experts: 16, num_experts_per_tok: 2, mamba_d_state: 16,
           mamba_expand: 2, mamba_dt_rank: auto, linear_conv_kernel_dim: 4, mixer_input_bias: false,
           convolution_bias: true, mixer_output_bias: false}
