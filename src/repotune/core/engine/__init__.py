"""Generation: the scheduler, the one decode loop, its caches, sampling, drafters and stop rules."""
