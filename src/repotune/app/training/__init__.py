"""Making and scoring the generations of a run."""
