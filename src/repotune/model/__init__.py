"""Loading, running, merging and exporting models."""
