like: lfm2
traits: [experts, router_last]
keys: {intermediate_size: intermediate_size, first_k_dense_replace: num_dense_layers}
fixed: {block_auto_adjust_ff_dim: false}
defaults: {intermediate_size: 7168, first_k_dense_replace: 2}
