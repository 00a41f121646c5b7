"""Ready FIM examples and chat records, in place of a repository or beside one."""
