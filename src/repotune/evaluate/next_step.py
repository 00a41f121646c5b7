"""What to do after reading a report."""

import math
from pathlib import Path

from repotune.core.shell import command_line
from repotune.evaluate.report import RunReport

_MANY_LINES = 400


def serve_command(report: RunReport) -> str:
    repositories = [word for source in report.sources if Path(source).is_dir() for word in ("--repo", source)]
    return command_line("repotune", "serve", report.folder, *repositories)


def advice(report: RunReport) -> str | None:
    return "\n".join(filter(None, [_train_longer(report), _score_more(report)])) or None


def _score_more(report: RunReport) -> str | None:
    if report.verdict != "inconclusive" or report.reply_loss or report.systems["tuned"].n >= _MANY_LINES:
        return None
    return f"To settle the verdict, score more lines: repotune eval {command_line(report.folder)} --holes {_MANY_LINES}"


def _train_longer(report: RunReport) -> str | None:
    """Advise this only if training stopped before it had seen all the code, while validation was still improving."""
    training = report.training
    if not 0 < training.passes < 1 or training.best_step < len(training.losses):
        return None
    minutes = math.ceil(training.seconds / 60 / training.passes)
    return (
        f"Training saw {training.passes:.0%} of the code, and its loss was still falling. To see whether more "
        f"helps, fit again with --minutes {minutes} and another --out."
    )
