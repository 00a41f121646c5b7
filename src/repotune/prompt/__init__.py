"""Holes and chats as ids. Training, evaluation and serving all build their prompts here."""
