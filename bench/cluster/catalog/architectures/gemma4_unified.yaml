like: gemma4
encoder: gemma4_unified
fixed: {enable_moe_block: false, hidden_size_per_layer_input: 0}
defaults: {sliding_window: 1024}
