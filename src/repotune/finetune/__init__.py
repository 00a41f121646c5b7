"""This package fine-tunes a base: it batches examples, plans the run, and holds LoRA and the local backends."""
