"""Text as ids and back, and the marker families."""
