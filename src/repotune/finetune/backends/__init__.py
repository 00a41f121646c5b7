"""The backends that train on this machine."""
