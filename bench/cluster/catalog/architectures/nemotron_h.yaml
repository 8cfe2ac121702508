traits: [linear_attention, one_branch_layers, mixer_norm, unadapted_mixer_output, no_rotary, router_last]
mixer: mamba2
keys: {layer_types: [layers_block_type, layer_types], activation: mlp_hidden_act, mamba_n_heads: mamba_num_heads,
       mamba_d_head: mamba_head_dim, mamba_d_state: ssm_state_size, mamba_n_groups: [mamba_n_groups, n_groups],
       mamba_chunk_size: [mamba_chunk_size, chunk_size], linear_conv_kernel_dim: [mamba_d_conv, conv_kernel],
       mixer_input_bias: use_bias, convolution_bias: [mamba_conv_bias, use_conv_bias], mixer_output_bias: use_bias,
       num_experts: [n_routed_experts, num_local_experts],
       shared_expert_intermediate_size: moe_shared_expert_intermediate_size}
defaults: {layer_types: null, num_key_value_heads: 8, head_dim: 128, mlp_bias: false, activation: relu2,
           mamba_n_heads: 128, mamba_d_head: 64, mamba_d_state: 128, mamba_n_groups: 8, mamba_chunk_size: 128,
           linear_conv_kernel_dim: 4, mixer_input_bias: false, convolution_bias: true, mixer_output_bias: false,
           shared_expert_intermediate_size: 7688, moe_latent_size: null}
