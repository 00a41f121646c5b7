"""Installing our plugins in the editors, and finding out why an editor gets nothing."""
