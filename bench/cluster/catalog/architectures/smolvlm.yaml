like: llava
encoder: smolvlm
either_ties: false
