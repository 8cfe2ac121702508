traits: [parallel_branches, centred_norms]
traits_if: {use_qk_norm: qk_norm_of_all_heads}
keys: {qkv_bias: attention_bias, output_bias: attention_bias}
defaults: {qkv_bias: false, output_bias: false, tie_word_embeddings: true, num_key_value_heads: null, head_dim: null,
           use_qk_norm: false}
