"""How long a whole `fit` takes, where minutes are its budget."""

import math
from time import monotonic

from repotune.core.config.settings import Settings
from repotune.core.progress import log

# All that is not training gets this share of the minutes again, and at least so many seconds.
_OTHER_WORK_SHARE = 0.3
_LEAST_OTHER_SECONDS = 90


class Timetable:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._started = monotonic()

    def announce(self) -> None:
        """Say how long the fit will take. The time counts from here, so that a download does not use it up."""
        self._started = monotonic()
        settings = self._settings
        if not settings.train.minutes or math.isinf(self._other_seconds):
            return
        extras = {"--edits": settings.edits.learn, "--final": settings.final, "--draft": settings.draft.in_fit}
        on_top = " and ".join(flag for flag, asked in extras.items() if asked)
        log.info(
            "Expect about %s minutes: %s of training, and the rest to export and score.%s",
            f"{round(settings.train.minutes + self._other_seconds / 60, 1):g}",
            f"{settings.train.minutes:g}",
            f" The work for {on_top} comes on top." if on_top else "",
        )

    def seconds_to_score(self, training_seconds: float) -> float:
        """A resumed run has spent some of its `training_seconds` in an earlier process."""
        return self._other_seconds - max(0, monotonic() - self._started - training_seconds)

    @property
    def _other_seconds(self) -> float:
        """Whoever names a number of holes gets them all, however long that takes."""
        minutes = self._settings.train.minutes
        if not minutes or self._settings.eval.holes:
            return math.inf
        return max(_LEAST_OTHER_SECONDS, _OTHER_WORK_SHARE * minutes * 60)
