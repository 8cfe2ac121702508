like: cohere
keys: {full_attention_interval: sliding_window_pattern}
fixed: {use_qk_norm: false}
defaults: {sliding_window: 4096, full_attention_interval: 4}
