like: transformers
refused: >
  layer_offloading lisa_n_layers process_reward_model peft_layer_replication hatchery *model_config.*layer*
  *model_config.*_size *model_config.*heads *model_config.*experts* *model_config.n_embd
not_modelled: >
  *model_config.* model_kwargs overrides_of_model_kwargs qat quantization diffusion diffusion_* llmcompressor trainer_cls
  kd_* dense_mixer mora mixlora_* grokfast_* use_onebitllms use_kernels use_scattermoe use_sonicmoe use_*_kernels
  experts_implementation expert_backend nonexpert_quantization moe_* dsv4_* gemma4_*_nonexpert nvfp4_merge_aware*
  fused_attn_kernel gemma4_hybrid_attn_impl large_head_attention flash_attn_d512 flash_attn_fuse_* flash_attn_rms_norm
  flash_optimum s2_attention scaling_softmax liger_* cut_cross_entropy unsloth_* use_eaft use_dft batch_flattening
  deepcompile fp32_norms fp8_enable_fsdp_float8_all_gather fp8_config float32 lora_fp32_gradients ple_cpu_offload
  peft_layers_to_transform lora_rank_pattern peft_trainable_token_indices lora_on_cpu peft_autocast_adapter_dtype=true
  bnb_config_kwargs.bnb_4bit_use_double_quant=true model_quantization_config_kwargs.dequantize=true relora_cpu_offload
  device_map max_memory gpu_memory_limit use_pose dpo_use_liger_kernel dpo_padding_free context_parallel.*
  expert_parallel_token_capacity pretrain_multipack_attn=true image_size
ignored: >
  strict base_model_ignore_patterns cls_model_config model_type type_of_model revision_of_model model_revision
  model_quantization_config tokenizer_* processor_* hf_use_auth_token experimental_skip_move_to_device low_cpu_mem_usage
  is_*_derived_model torch_dtype reinit_weights special_tokens tokens added_tokens_overrides eot_tokens
  fix_untrained_tokens resize_token_embeddings_to_32x mean_resizing_embeddings shrink_embeddings embeddings_skip_upcast
  chat_template* default_system_message role_boundaries image_resize_algorithm datasets test_datasets dataset_*
  pretraining_* pretrain_multipack_buffer_size streaming streaming_multipack_buffer_size shuffle_* skip_prepare_dataset
  num_dataset_shards_to_save push_dataset_to_hub val_set_size train_on_inputs curriculum_sampling excess_length_strategy
  max_prompt_len max_packed_sequence_len pad_to_multiple_of sample_packing_* multipack_real_batches total_*_tokens
  is_preprocess preprocess_iterable pose_* num_epochs lr_* cosine_* eta_min embedding_lr* loraplus_* adam_* dion_*
  qgalore_* jagged_restart_* relora relora_prune_* relora_*steps torchdistx_path lora_alpha lora_alpha_pattern
  lora_model_dir lora_fan_in_fan_out peft.loftq_config peft_use_rslora peft_init_lora_weights peft_layers_pattern
  peft_ensure_weight_tying qlora_sharded_model_loading bnb_config_kwargs.* gptq_* nf4_backend merge_lora merge_method
  lisa_step_interval lisa_layers_attribute chunked_cross_entropy_num_chunks cut_cross_entropy_* tiled_mlp_*
  flex_attn_compile_kwargs fa_varlen_kwargs_in_collator torch_compile_* scaling_softmax_* eaft_* fp32_norm_classes
  rope_scaling noisy_embedding_alpha heads_k_stride ring_attn_func expert_parallel_* fsdp_final_state_dict_type ddp device
  world_size rl_beta dpo_* orpo_alpha simpo_gamma cpo_alpha rpo_alpha kto_* trl vllm ebft num_labels
  center_rewards_coefficient evals_per_epoch do_*_eval bench_* lm_eval_* generate_samples num_generation_samples
  saves_per_epoch auto_resume_from_checkpoints dynamic_checkpoint early_stopping_patience loss_watchdog_* gc_steps
  gc_collect_steps profiler_steps* include_tkps use_tensorboard use_wandb wandb_* use_mlflow mlflow_*
  hf_mlflow_log_artifacts use_comet comet_* use_swanlab swanlab_* use_trackio use_otel_metrics otel_* gradio_* ray_*
  resources_per_worker axolotl_config_path export sync_profiler_* balance_labels label_balance_* autotune_*
  spectrum_* nemo_gym_* coreweave capabilities env_capabilities
# What matters of the files that `axolotl fetch deepspeed_configs` gives.
files:
  deepspeed_configs/zero1.json: {zero_optimization: {stage: 1, overlap_comm: true}}
  deepspeed_configs/zero2.json: {zero_optimization: {stage: 2, overlap_comm: true, offload_optimizer: {device: cpu}}}
  deepspeed_configs/zero3.json: &resident
    zero_optimization: &zero3
      {stage: 3, reduce_bucket_size: auto, prefetch_bucket_size: auto, param_persistence_threshold: auto,
       max_live_parameters: 0, max_reuse_distance: 0}
  deepspeed_configs/zero3_bf16.json: *resident
  deepspeed_configs/zero3_bf16_cpuoffload_params.json: {zero_optimization: {<<: *zero3, offload_param: {device: cpu}}}
  deepspeed_configs/zero3_bf16_cpuoffload_all.json:
    {zero_optimization: {<<: *zero3, offload_param: {device: cpu}, offload_optimizer: {device: cpu}}}
