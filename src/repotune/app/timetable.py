"""How long a whole `fit` takes, where minutes are its budget."""

import math
from time import monotonic

from repotune.core.config.settings import Settings
from repotune.core.progress import log

_SHARE, _LEAST_SECONDS = 0.3, 90  # for all that is not training


class Timetable:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._started = settings, monotonic()

    @property
    def _allowance(self) -> float:
        """Whoever names a number of holes gets them all."""
        minutes = self._settings.train.minutes
        return math.inf if not minutes or self._settings.eval.holes else max(_LEAST_SECONDS, _SHARE * minutes * 60)

    def announce(self) -> None:
        """The time counts from here, so that a download does not use it up."""
        settings, self._started = self._settings, monotonic()
        if not settings.train.minutes or math.isinf(self._allowance):
            return
        extras = {"--edits": settings.edits.learn, "--final": settings.final, "--draft": settings.draft.in_fit}
        on_top = " and ".join(flag for flag, asked in extras.items() if asked)
        log.info(
            "Expect about %s minutes: %s of training, and the rest to export and score.%s",
            f"{round(settings.train.minutes + self._allowance / 60, 1):g}",
            f"{settings.train.minutes:g}",
            f" The work for {on_top} comes on top." if on_top else "",
        )

    def seconds_to_score(self, training_seconds: float) -> float:
        """A resumed run has done some of its training in an earlier process."""
        return self._allowance - max(0, monotonic() - self._started - training_seconds)
