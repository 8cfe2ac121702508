# The fsdp_config of accelerate, transformers and axolotl. Each key may start with fsdp_.
refused: ignored_modules xla
not_modelled: forward_prefetch limit_all_gathers=true mixed_precision_policy cpu_offload_pin_memory=true
ignored: >
  transformer_layer_cls_to_wrap state_dict_type final_state_dict_type cpu_ram_efficient_loading sync_module_states
  use_orig_params xla_*
