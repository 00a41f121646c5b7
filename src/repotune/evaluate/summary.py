"""The report's opening, in words: first what a programmer would notice, and then what the verdict rests on."""

from collections.abc import Mapping
from statistics import fmean

from repotune.evaluate.holes import HEADLINE
from repotune.evaluate.report import BASELINE, Report, SystemScores
from repotune.evaluate.verdict import Interval, Verdict

OPENINGS = {"better": "Tuning helped", "worse": "Tuning hurt", "inconclusive": "No clear difference"}

_MOST_RUNNING_ON = 0.05


def summarize_in_words(systems: Mapping[str, SystemScores], whole_gain: Verdict | None, where: str) -> str:
    base, baseline, tuned = systems["base"], systems[BASELINE], systems.get("tuned")
    if tuned is None or tuned.versus_baseline is None or whole_gain is None:
        exact = f"It finished {baseline.exact_match:.1%} of {where} exactly, against {base.exact_match:.1%} without."
        return " ".join([*_at_the_keyboard("With retrieval, the model", baseline), exact])
    verdict = tuned.versus_baseline
    sentences = _at_the_keyboard("The tuned model", tuned)
    if "with_a_word" in tuned.by_slice:
        ours, retrieving, plain = (system.by_slice["with_a_word"].exact_match for system in (tuned, baseline, base))
        sentences.append(
            f"Where a word was still to come, it finished {ours:.0%} of lines exactly; the base did {retrieving:.0%} "
            f"with retrieval and {plain:.0%} without."
        )
    sentences += [
        f"{OPENINGS[verdict.outcome]}: the tuned model finished {tuned.exact_match:.1%} of {where} exactly, against "
        f"{baseline.exact_match:.1%} for the base with retrieval ({_points(verdict.exact_match)}).",
        f"Over the base alone, at {base.exact_match:.1%}, the whole gain is {_points(whole_gain.exact_match)}.",
    ]
    return " ".join(sentences)


def export_warning(report: Report) -> str | None:
    exported, base = report.systems["exported"], report.systems["base"].exact_match
    if exported.cursors == exported.n:  # it was asked at one cursor a line, so the base is taken at the same ones
        base = fmean(hole.answers["base"].exact_match for hole in report.holes if hole.kind == HEADLINE)
    if exported.ran_on > _MOST_RUNNING_ON:
        fault = f"{exported.ran_on:.0%} of its answers never ended"
    elif exported.exact_match < base:
        fault = f"it finished {exported.exact_match:.0%} of lines exactly, and the untuned base {base:.0%}"
    else:
        return None
    return f"Use `repotune serve`, and not model.gguf: run as llama-server and Ollama run it, {fault}."


def _at_the_keyboard(subject: str, system: SystemScores) -> list[str]:
    typing = system.typing
    if typing is None:
        return [f"{subject} could not be replayed at the keyboard."]
    if not typing.shown:
        return [f"{subject} was never sure enough to suggest anything."]
    return [
        f"{subject} saved {typing.share_saved:.0%} of the typing on held-out lines, and {typing.share_right:.0%} of "
        "its suggestions were right."
    ]


def _points(gain: Interval) -> str:
    return f"{gain.difference * 100:+.1f} points, 95% interval {gain.low * 100:+.1f} to {gain.high * 100:+.1f}"
