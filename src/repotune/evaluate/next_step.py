"""What a report comes to: what is served, and what to do next."""

import math
from pathlib import Path

from repotune.core.config.sections import MOST_PASSES
from repotune.core.shell import command_line
from repotune.evaluate.curve import MEASURED_BASE, expected_points
from repotune.evaluate.report import BASELINE, RunReport, SystemScores

_MANY_LINES = 400
_LONGER = 5  # the factor on the minutes that a longer fit is worked out for
_WORTHWHILE_POINTS = 0.5


def opening_sentence(report: RunReport) -> str:
    """Return what the run serves, and how much typing that saves over the untuned base."""
    if report.reply_loss:
        served = "the tuned model" if report.serves == "tuned" else "the base"
        direction = "lowered" if report.reply_loss.difference < 0 else "raised"
        change = abs(report.reply_loss.difference)
        return f"This run serves {served}; training {direction} the loss on held-out replies by {change:.2f}."

    verb, what = "saves", "the typing"
    ours, theirs = _share_saved(report.systems["tuned"]), _share_saved(report.systems[BASELINE])
    if ours is None or theirs is None:  # a hosted sampler is not replayed at the keyboard
        verb, what = "finishes", "the held-out lines"
        ours, theirs = report.systems["tuned"].exact_match, report.systems[BASELINE].exact_match
    if report.serves_another:
        return f"This run serves another generation; this one {verb} {ours:.1%} of {what}, and the base {theirs:.1%}."
    if report.serves != "tuned":
        return f"This run serves the untuned base, which {verb} {theirs:.0%} of {what}, since training did not beat it."
    doubt = ", a difference that may be chance" if report.verdict == "inconclusive" else ""
    return (
        f"This run serves the tuned model, which {verb} {ours:.1%} of {what}, against {theirs:.1%} for the untuned "
        f"base{doubt}."
    )


def _share_saved(system: SystemScores) -> float | None:
    return system.typing.share_saved if system.typing else None


def serve_command(report: RunReport) -> str:
    repositories = [word for source in report.sources if Path(source).is_dir() for word in ("--repo", source)]
    return command_line("repotune", "serve", report.folder, *repositories)


def advice(report: RunReport) -> list[str]:
    """Return what more training would buy, and then what more scoring would."""
    return [sentence for sentence in (_more_training(report), _more_scoring(report)) if sentence]


def _more_scoring(report: RunReport) -> str | None:
    if report.verdict != "inconclusive" or report.reply_loss or report.systems["tuned"].n >= _MANY_LINES:
        return None
    return f"To settle the verdict, score more lines: repotune eval {command_line(report.folder)} --holes {_MANY_LINES}"


def _more_training(report: RunReport) -> str | None:
    training = report.training
    is_best_at_the_end = training.best_step == len(training.losses)
    if not training.is_validated:
        return None
    if training.ended_by == "passes":
        reason = "which is the limit unless --passes is given" if is_best_at_the_end else "since more would overfit"
        return f"Training ended early, after {training.passes:.0f} passes over the code, {reason}."
    if training.ended_by == "no_gain":
        return "Training ended early, since validation had stopped improving. More minutes would not help."
    if not training.passes or not is_best_at_the_end or report.verdict == "worse":
        return None

    longer = min(_LONGER, MOST_PASSES / training.passes)
    minutes = math.ceil(longer * training.seconds / 60)
    again = f"fit again with --minutes {minutes} and another --out"
    points = expected_points(longer * training.tokens) - expected_points(training.tokens)
    if training.tokens and not report.reply_loss and points >= _WORTHWHILE_POINTS:
        return (
            f"Training was still gaining. With {MEASURED_BASE}, {longer:.2g} times as long may add about {points:.1f} "
            f"points of exact match; to try that, {again}."
        )
    if training.passes < 1:
        return f"Training saw {training.passes:.0%} of the code, and was still gaining. To try more, {again}."
    return None
