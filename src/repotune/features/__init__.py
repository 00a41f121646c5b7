"""Parts that the product works without. Each has a folder of its own, and `app/wiring.py` plugs it in."""
