"""A run folder: what it holds, the base that it was made from, and opening it for use."""
