"""Making a model from scratch: a BPE tokenizer, token shards, and the pretraining of a small Qwen3."""
