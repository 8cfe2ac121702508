# accelerate's. Each key may start with parallelism_config_.
not_modelled: cp_comm_strategy=allgather
ignored: cp_backend sp_backend sp_seq_length sp_seq_length_is_variable sp_attn_implementation
