"""Text as token ids. Training, evaluation and serving all build their prompts here."""
