not_modelled: >
  model_class batching_strategy=normal kernel_config.name=auto kernel_config.* full_determinism dp_size
  peft_config.freeze_trainable_modules=all peft_config.cast_trainable_params_to_fp32=true
  quant_config.double_quantization=true dist_config.pin_memory=true dist_config.fsdp_ignored_modules
ignored: >
  template custom_chat_template trust_remote_code init_config train_dataset eval_dataset output_dir learning_rate
  num_train_epochs max_steps max_grad_norm batching_workers cp_mode dist_timeout lr_scheduler_config optim_config.* seed
  resume_from_checkpoint save_* logging_steps pref_ftx simpo_gamma dpo_label_smoothing ld_alpha sample_backend
  max_new_tokens peft_config.lora_alpha peft_config.use_rslora peft_config.adapter_name_or_path peft_config.export_*
  peft_config.infer_dtype quant_config.name quant_config.compute_dtype quant_config.quantization_type
  dist_config.dcp_path dist_config.ep_dispatcher dist_config.hook_modules dist_config.fsdp_implementation
  dist_config.cp_mode
