"""This package has one module for each protocol that editors speak."""
