"""The scores on rest-of-line holes alone, without the rest of a verdict, and paired differences between systems."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from statistics import fmean

from repotune.app.training.evaluating import fresh_eval_set
from repotune.app.training.scoring import draw_eval_set
from repotune.core import storage
from repotune.core.config.sections import EvalSettings, Runtime
from repotune.core.engine.completer import Completer
from repotune.core.model.folders import model_fingerprint
from repotune.core.runs.bases import base_of
from repotune.core.runs.generation import RunGeneration
from repotune.core.runs.run import Run
from repotune.core.runs.snapshot import corpus_fingerprint, load_corpus
from repotune.evaluate.eval_set import EvalSet
from repotune.evaluate.holes import choose_holes, headline_holes
from repotune.evaluate.replayed import choose_lines
from repotune.evaluate.scoring import Answer, answer_holes, summarize
from repotune.evaluate.systems import LocalSystems, ModelName
from repotune.evaluate.verdict import Interval, bootstrap, paired_interval

KEPT_ANSWERS = Path("runs/answers")
"""Answers are kept here, so that a broken-off benchmark goes on. Delete the folder after a change to the code."""


def fit_of(folder: Path) -> RunGeneration:
    """Return the generation that `fit` trained. A benchmark measures its weights even if the run serves the base."""
    lineage = Run.named(folder).lineage
    if not lineage:
        raise SystemExit(f"{folder} is not finished. Run the same `repotune fit` again first.")
    return lineage[0]


def held_out_set(generation: RunGeneration, num_lines: int) -> EvalSet:
    """Return the test lines that `fit` draws."""
    return draw_eval_set(load_corpus(generation.corpus), generation.record.settings, num_lines)


def validation_set(generation: RunGeneration, num_lines: int) -> EvalSet:
    """Return a set that asks about the validation side, since the test must choose no setting."""
    eval_set = held_out_set(generation, num_lines)
    if eval_set.replay:
        clusters = choose_lines(eval_set.replay, "validation", eval_set.languages, num_lines, eval_set.seed)
    else:
        clusters = choose_holes(eval_set.corpus.part("validation"), eval_set.languages, num_lines, eval_set.seed)
    return replace(eval_set, clusters=clusters, sample=clusters)


def fresh_set(generation: RunGeneration, num_lines: int) -> EvalSet:
    """Return lines that are newer than the generation's --until, as `eval --since` draws them."""
    settings = generation.record.settings
    since = settings.corpus.until
    if since is None:
        raise SystemExit(f"{generation.run_folder} was fitted without --until, so no line is newer than it.")
    settings = settings.model_copy(update={"eval": EvalSettings(holes=num_lines)})
    return fresh_eval_set(generation.repositories, settings, since, str(generation.model))


def answers_of(name: str, generation: RunGeneration, model: ModelName, eval_set: EvalSet) -> list[Answer]:
    """Return the answers of one of a generation's models. All but the exported ones retrieve."""
    weights = base_of(generation) if model in ("base", "base_exported") else generation.model
    identity = [model, model_fingerprint(weights), asdict(generation.plan.layout), generation.quantization]
    systems = LocalSystems.of(generation, Runtime())
    return kept_answers(name, identity, lambda: systems.completer(model, eval_set.codebase), eval_set)


def kept_answers(
    name: str, identity: object, open_completer: Callable[[], Completer], eval_set: EvalSet
) -> list[Answer]:
    """Return a system's answers to the lines of `eval_set`. `identity` is JSON that tells it from other systems."""
    clusters = [headline_holes(cluster) for cluster in eval_set.clusters]
    holes = headline_holes(*clusters)
    places = [(hole.commit, hole.path, hole.start) for hole in holes]
    key = storage.fingerprint([corpus_fingerprint(eval_set.corpus), places, identity])
    file = KEPT_ANSWERS / f"{key}.json"
    if not file.exists():
        new_answers = answer_holes(name, open_completer(), clusters, eval_set.languages)
        file.parent.mkdir(parents=True, exist_ok=True)
        storage.write_text(file, json.dumps([vars(answer) | {"hole": None} for answer in new_answers]))

    answers = []
    for hole, stored in zip(holes, json.loads(file.read_text()), strict=True):
        cursors = {int(offset): is_right for offset, is_right in stored["cursors"].items()}
        answers.append(Answer(**stored | {"hole": hole, "cursors": cursors}))
    print(f"  {name}: {describe(answers)}", flush=True)
    return answers


def describe(answers: Sequence[Answer]) -> str:
    scores = summarize(answers)
    num_files = len({answer.hole.path for answer in answers})
    return (
        f"{scores.exact_match:.1%} exact and a loss per token of {loss_per_token(answers):.3f}, "
        f"on {scores.n} lines with {scores.cursors} cursors in {num_files} files"
    )


def loss_per_token(answers: Sequence[Answer]) -> float:
    return sum(answer.nll for answer in answers) / sum(answer.middle_tokens for answer in answers)


def loss_change(ours: Sequence[Answer], theirs: Sequence[Answer]) -> str:
    """Return our loss per token less theirs, in nats, with its 95% interval."""
    tokens_per_line = fmean(answer.middle_tokens for answer in ours)
    changes = [(our.nll - their.nll) / tokens_per_line for our, their in zip(ours, theirs, strict=True)]
    return in_nats(bootstrap(changes, [answer.hole.commit or answer.hole.path for answer in ours]))


def gain(ours: Sequence[Answer], theirs: Sequence[Answer], score: str = "share_exact") -> str:
    """Return our gain in exact match or another score, in percentage points, with its 95% interval."""
    return in_points(paired_interval(ours, theirs, score))


def in_nats(change: Interval) -> str:
    return f"{change.difference:+.3f} ({change.low:+.3f} to {change.high:+.3f})"


def in_points(change: Interval) -> str:
    return f"{100 * change.difference:+.1f} ({100 * change.low:+.1f} to {100 * change.high:+.1f})"


def compare(name: str, ours: Sequence[Answer], theirs: Sequence[Answer]) -> None:
    exact_match = gain(ours, theirs)
    edit_similarity = gain(ours, theirs, "edit_similarity")
    loss = loss_change(ours, theirs)
    print(f"  {name}: exact match {exact_match}, edit similarity {edit_similarity}, loss {loss}", flush=True)
