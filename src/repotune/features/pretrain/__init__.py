"""From scratch: a BPE tokenizer, token shards, and pretraining a small Qwen3."""
