"""Warnings about a fault that lasts. An editor asks again at every key, and would flood the log with them."""

import time

from repotune.core.progress import log

_SECONDS_BETWEEN_WARNINGS = 60


class RareWarnings:
    def __init__(self) -> None:
        self._warned_at: dict[str, float] = {}

    def warn(self, cause: str, message: str) -> None:
        """Log a message, at most once a minute for each cause. Causes are remembered, so they must be fixed texts."""
        now = time.monotonic()
        last_warning = self._warned_at.get(cause)
        if last_warning is None or now - last_warning >= _SECONDS_BETWEEN_WARNINGS:
            self._warned_at[cause] = now
            log.warning("%s", message)
