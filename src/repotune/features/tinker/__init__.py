"""The hosted backend: Tinker computes the steps, and samples from a model that stays there."""
