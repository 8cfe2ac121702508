like: gemma2
traits: [qk_norm_after_each]
encoder: gemma3n
fixed: {full_attention_interval: 5}
defaults: {num_key_value_heads: 2, intermediate_size: 16384, sliding_window: 512, num_kv_shared_layers: 15,
           hidden_size_per_layer_input: 256, vocab_size_per_layer_input: 262144, altup_num_inputs: 4, laurel_rank: 64}
