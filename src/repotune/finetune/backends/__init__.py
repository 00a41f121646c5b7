"""These backends train on this machine."""
