"""Each module says how one language binds names, and how its imports are read, resolved and written."""
