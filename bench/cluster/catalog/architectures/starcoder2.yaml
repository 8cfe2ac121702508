traits: [layer_norms]
matrices: {up_proj: c_fc, down_proj: c_proj}
keys: {qkv_bias: use_bias, output_bias: use_bias, mlp_bias: use_bias, activation: hidden_act,
       resid_pdrop: residual_dropout}
defaults: {qkv_bias: true, output_bias: true, mlp_bias: true, tie_word_embeddings: true, num_key_value_heads: 2,
           head_dim: null, sliding_window: null, activation: gelu_pytorch_tanh, resid_pdrop: 0}
