refused: >
  teacher_model model.num_layers model.num_heads model.num_kv_heads model.embed_dim model.intermediate_dim
  model.vocab_size
not_modelled: >
  quantizer custom_sharded_layers model.apply_lora_to_output model.fusion_trainable enable_fp8_training fp8_recipe_name
  memory_efficient_fsdp_wrap fsdp.cpu_offload dataloader.packed optimizer.fused=true optimizer.offload_gradients
  compile.scale_grads=true compile.optimizer_step
ignored: >
  output_dir name base_model_path device seed shuffle epochs max_steps_per_epoch clip_grad_norm checkpointer
  ref_checkpointer resume_from_checkpoint save_* enable_async_checkpointing use_distributed_state_dict low_cpu_ram
  resize_token_embeddings tokenizer dataset datasets dataset_val batch_size_val run_val_every_n_steps collate_fn
  dataloader.* lr_scheduler optimizer.lr optimizer.weight_decay optimizer.betas optimizer.eps loss.* model.lora_alpha
  model.image_size model.max_seq_len model.norm_eps model.attn_dropout tensor_parallel_plan fake_quant_after_n_steps
  metric_logger log_* profiler cudnn_deterministic_mode
# Where a builder's name is not the model's.
models:
  phi4-14b: phi-4
  llama3.2-vision-11b: meta-llama/Llama-3.2-11B-Vision-Instruct
  llama3.2-vision-90b: meta-llama/Llama-3.2-90B-Vision-Instruct
