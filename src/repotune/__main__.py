"""`python -m repotune`."""

from repotune.cli import main

main()
