like: llama
keys: {activation: hidden_act}
defaults: {activation: relu2}
