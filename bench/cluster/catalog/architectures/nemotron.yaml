like: arcee
traits: [layer_norms]
