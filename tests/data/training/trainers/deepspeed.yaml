train_micro_batch_size_per_gpu: 2
gradient_clipping: 1.0
communication_data_type: fp32
optimizer:
  type: Lion
zero_optimization:
  stage: 3
  overlap_comm: false
  stage3_max_live_parameters: 2e8
  reduce_scatter: false
  offload_optimizer:
    device: cpu
