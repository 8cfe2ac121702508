like: ministral3
encoder: pixtral
any_text_model: true
defaults: {tie_word_embeddings: true}
