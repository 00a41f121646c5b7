"""The stages of `fit` in order, and opening a run for use."""
