"""Fine-tuning: examples into batches, the plan, LoRA, and the backends that run on this machine."""
