encoder: paddleocr_vl
either_ties: true
keys: {qkv_bias: use_bias, output_bias: use_bias, mlp_bias: use_bias}
defaults: {qkv_bias: false, output_bias: false, mlp_bias: false, tie_word_embeddings: true, num_key_value_heads: 2,
           head_dim: 128}
