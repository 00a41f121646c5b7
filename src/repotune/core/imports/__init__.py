"""The imports that an accepted suggestion needs, as the repository's other files write them."""
