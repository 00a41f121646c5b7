"""Code from elsewhere that a prompt shows the model."""
