like: arcee
traits: [qk_norm_after_all]
fixed: {mlp_bias: false}
defaults: {activation: xielu}
