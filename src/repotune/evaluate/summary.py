"""The report's opening, in words: first what a programmer would notice, and then what the verdict rests on."""

from collections.abc import Mapping

from repotune.evaluate.report import BASELINE, SystemScores
from repotune.evaluate.verdict import Interval, Verdict

OPENINGS = {"better": "Tuning helped", "worse": "Tuning hurt", "inconclusive": "No clear difference"}


def summarize_in_words(systems: Mapping[str, SystemScores], whole_gain: Verdict | None, lines: str) -> str:
    """`lines` describes what was scored, as in `20 held-out lines in 5 files`."""
    base = systems["base"]
    baseline = systems[BASELINE]
    tuned = systems.get("tuned")
    if tuned is None or tuned.versus_baseline is None or whole_gain is None:
        exact = f"It finished {baseline.exact_match:.1%} of {lines} exactly, against {base.exact_match:.1%} without."
        return f"{_at_the_keyboard('With retrieval, the model', baseline)} {exact}"

    sentences = [_at_the_keyboard("The tuned model", tuned)]
    has_all_lines = base.n == tuned.n
    if "with_a_word" in tuned.by_slice:
        without = f" and {_with_a_word(base)} without" if has_all_lines else ""
        sentences.append(
            f"Where a word was still to come, it finished {_with_a_word(tuned)} of lines exactly; the base did "
            f"{_with_a_word(baseline)} with retrieval{without}."
        )
    verdict = tuned.versus_baseline
    sentences.append(
        f"{OPENINGS[verdict.outcome]}: the tuned model finished {tuned.exact_match:.1%} of {lines} exactly, against "
        f"{baseline.exact_match:.1%} for the base with retrieval ({_points(verdict.exact_match)})."
    )
    on_some = "" if has_all_lines else f" on {base.n} of those lines"
    sentences.append(
        f"Over the base alone, at {base.exact_match:.1%}{on_some}, the whole gain is {_points(whole_gain.exact_match)}."
    )
    return " ".join(sentences)


def _at_the_keyboard(subject: str, system: SystemScores) -> str:
    typing = system.typing
    if typing is None:
        return f"{subject} could not be replayed at the keyboard."
    if not typing.shown:
        return f"{subject} was never sure enough to suggest anything."
    at_default = " at the default threshold" if typing.threshold_is_default else ""
    return (
        f"{subject} saved {typing.share_saved:.0%} of the typing on held-out lines{at_default}, or "
        f"{typing.share_of_keys_saved:.0%} net of reading, and {typing.share_right:.0%} of its suggestions were right."
    )


def _with_a_word(system: SystemScores) -> str:
    return f"{system.by_slice['with_a_word'].exact_match:.0%}"


def _points(gain: Interval) -> str:
    return f"{gain.difference * 100:+.1f} points, 95% interval {gain.low * 100:+.1f} to {gain.high * 100:+.1f}"
