"""Scores on held-out holes, the verdict and the report."""
