"""The CPU kernel: all C source, its builds, and the calls into it."""
