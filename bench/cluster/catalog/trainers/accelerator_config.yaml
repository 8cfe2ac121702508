# The accelerator_config of TrainingArguments.
refused: split_batches
ignored: >
  dispatch_batches even_batches use_seedable_sampler non_blocking use_configured_state
  gradient_accumulation_kwargs.sync_with_dataloader gradient_accumulation_kwargs.adjust_scheduler
