"""Next edits: mined from git history, learned beside holes, scored, and served to editors."""
