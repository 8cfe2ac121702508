like: qwen2
encoder: internvl
any_text_model: true
defaults: {tie_word_embeddings: true}
