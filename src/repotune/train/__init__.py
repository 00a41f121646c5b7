"""The training loop, and LoRA on top of it."""
