like: bamba
traits: [no_rotary, fused_gate_up]
matrices: {gate_up_proj: input_linear, down_proj: output_linear}
keys: {layer_types: [layer_types, layers_block_type], num_experts: num_local_experts,
       moe_intermediate_size: intermediate_size, intermediate_size: shared_intermediate_size,
       shared_expert_intermediate_size: shared_intermediate_size}
fixed: {mlp_bias: false, fewest_experts: 1}
defaults: {num_key_value_heads: null, layer_types: null, position_embedding_type: null, num_experts: 8,
           num_experts_per_tok: 2, intermediate_size: 1024, shared_expert_intermediate_size: 1024}
