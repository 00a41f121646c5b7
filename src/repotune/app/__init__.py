"""The stages of each command in order. Only this package sees every feature."""
