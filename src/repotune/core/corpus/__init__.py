"""Repositories and folders as clean text: what is kept, how it is split, and the holes in it."""
