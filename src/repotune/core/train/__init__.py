"""The one training loop, with its trainer, checkpoints and devices."""
