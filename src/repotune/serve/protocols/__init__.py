"""One module for each protocol that editors speak."""
