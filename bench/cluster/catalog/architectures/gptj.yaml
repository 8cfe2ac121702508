traits: [layer_norms, parallel_branches, head_bias]
matrices: {o_proj: out_proj, up_proj: fc_in, down_proj: fc_out}
keys: {hidden_size: n_embd, num_attention_heads: n_head, num_hidden_layers: n_layer, intermediate_size: n_inner,
       activation: activation_function}
fixed: {mlp_bias: true, expansion_ratio: 4}
defaults: {intermediate_size: null, activation: gelu_new, resid_pdrop: 0}
