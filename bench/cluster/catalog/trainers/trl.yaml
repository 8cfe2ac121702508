like: transformers
# The trainers that generate, or that run a teacher.
refused: >
  num_generations reward_funcs reward_model_name_or_path reward_model_path use_vllm teacher_model_name_or_path
  max_new_tokens
not_modelled: padding_free sync_ref_model use_bnb_nested_quant=true lora_task_type=CAUSAL_LM max_completion_length
ignored: >
  env model_revision trust_remote_code model_init_kwargs.revision model_init_kwargs.trust_remote_code
  model_init_kwargs.use_cache dataset_* datasets streaming test_split_size ignore_bias_buffers chat_template*
  tokenizer_name_or_path preprocessing_num_workers eos_token pad_token truncation_mode max_prompt_length shuffle_dataset
  pad_to_multiple_of completion_only_loss assistant_only_loss router_aux_loss_coef lora_alpha use_rslora
  bnb_4bit_quant_* disable_dropout precompute_ref_batch_size loss_weights ld_alpha f_divergence_type
  f_alpha_divergence_coef label_smoothing use_weighting discopop_tau ref_model_* num_machines machine_rank
  main_process_* mixed_precision
# The names that accelerate_config takes in place of a file.
files:
  single_gpu: {distributed_type: "NO"}
  multi_gpu: {distributed_type: MULTI_GPU, num_processes: 8}
  fsdp1:
    {distributed_type: FSDP, num_processes: 8, fsdp_config: {fsdp_version: 1, fsdp_backward_prefetch: BACKWARD_PRE}}
  fsdp2: {distributed_type: FSDP, num_processes: 8, fsdp_config: {fsdp_version: 2}}
  zero1: {distributed_type: DEEPSPEED, num_processes: 8, deepspeed_config: {zero_stage: 1}}
  zero2: {distributed_type: DEEPSPEED, num_processes: 8, deepspeed_config: {zero_stage: 2}}
  zero3: {distributed_type: DEEPSPEED, num_processes: 8, deepspeed_config: {zero_stage: 3}}
