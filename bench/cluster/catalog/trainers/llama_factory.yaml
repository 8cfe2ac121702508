like: transformers
refused: use_kt use_badam mixture_of_depths freeze_language_model
not_modelled: >
  use_llama_pro freeze_trainable_modules=all freeze_multi_modal_projector=true shift_attn upcast_* use_v1_kernels
  use_asft_loss use_dft_loss use_eaft_loss use_hyper_parallel hyper_parallel_cp_size=1 fp8_enable_fsdp_float8_all_gather
  double_quantization=true quantization_method=bnb quantization_device_map oft_rank module_dropout ref_model
  ref_model_quantization_bit recompute_num_layers=1 moe_token_dispatcher_type=alltoall extra_config ray_num_workers=1
  compute_accuracy
ignored: >
  template dataset dataset_dir media_dir train_on_prompt mask_history streaming buffer_size mix_strategy interleave_probs
  overwrite_cache preprocessing_* max_samples ignore_pad_token_for_loss val_size tool_format default_system
  enable_thinking preserve_thinking tokenized_path data_shared_file_system disable_shuffling adapter_name_or_path
  adapter_folder cache_dir use_fast_tokenizer resize_vocab split_special_tokens add_tokens add_special_tokens
  new_special_tokens* init_special_tokens model_revision low_cpu_mem_usage rope_scaling moe_aux_loss_coef
  train_from_scratch offload_folder use_kv_cache infer_dtype *_hub_token print_param_status trust_remote_code
  quantization_type image_* video_* crop_to_patches use_audio_in_video audio_sampling_rate export_* vllm_* sglang_* kt_*
  lora_alpha loraplus_* use_rslora pissa_* create_new_adapter oft_block_size freeze_trainable_layers freeze_extra_modules
  pref_* dpo_label_smoothing kto_* simpo_gamma ld_alpha ref_model_adapters ppo_* reward_model* galore_* apollo_* badam_*
  asft_alpha eaft_alpha use_swanlab swanlab_* early_stopping_steps plot_loss include_effective_tokens_per_second
  do_sample temperature top_p top_k num_beams max_length max_new_tokens repetition_penalty length_penalty
  skip_special_tokens ray_* resources_per_worker placement_strategy master_addr master_port enable_torch_profiler
  profiler_* profile_modules fp8_backend use_mca use_megatron_bridge *_fusion moe_grouped_gemm recompute_method
  account_for_* calculate_per_token_loss mixed_precision megatron_pretrained_checkpoint
# What matters of the files in its examples/deepspeed.
files:
  deepspeed/ds_z0_config.json: {zero_optimization: {stage: 0}}
  deepspeed/ds_z2_config.json: {zero_optimization: {stage: 2, overlap_comm: false}}
  deepspeed/ds_z2_offload_config.json:
    {zero_optimization: {stage: 2, overlap_comm: false, offload_optimizer: {device: cpu}}}
  deepspeed/ds_z3_config.json:
    zero_optimization: &zero3
      {stage: 3, overlap_comm: false, reduce_bucket_size: auto, prefetch_bucket_size: auto,
       param_persistence_threshold: auto}
  deepspeed/ds_z3_offload_config.json:
    {zero_optimization: {<<: *zero3, offload_param: {device: cpu}, offload_optimizer: {device: cpu}}}
