"""Choosing the holes to learn from, and packing them for training."""
