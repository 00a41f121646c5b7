"""What every feature is built on. Nothing here knows of a feature."""
