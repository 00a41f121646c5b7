"""`refresh`: learn what has changed, as a new generation of the run, and serve that if it is no worse."""

import shutil
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from safetensors.torch import load_file

from repotune.app import wiring
from repotune.app.preflight import check_room
from repotune.app.scoring import open_eval_set
from repotune.app.start import commit_of
from repotune.app.training import run_stage, start_session, stream_setup
from repotune.core import storage
from repotune.core.config.settings import Settings
from repotune.core.corpus.document import Corpus, Hole
from repotune.core.corpus.languages import Languages
from repotune.core.corpus.scan import scan
from repotune.core.model.device import release_memory
from repotune.core.progress import bar, log
from repotune.core.prompt.context.codebase import Codebase
from repotune.core.runs.damage import damage_in_adapter
from repotune.core.runs.generations import Lineage, current, folder_of, promote, remove_unused, roll_back
from repotune.core.runs.run import READING_RULES, Run, claimed
from repotune.core.runs.snapshot import corpus_fingerprint, load_corpus, save_corpus
from repotune.core.runs.succession import changed_parts, split_as_before
from repotune.core.runs.usage import UsageLog, threshold_from_use
from repotune.core.train.devices import Devices
from repotune.errors import ConfigError, StorageError
from repotune.evaluate.eval_set import EvalSet
from repotune.evaluate.holes import choose_passages
from repotune.evaluate.systems import LocalSystems
from repotune.export.exporting import export_run, merge_run
from repotune.finetune.backend import Consent, refuse
from repotune.finetune.budget import count_steps
from repotune.finetune.holes import HoleSource
from repotune.finetune.source import open_streams
from repotune.finetune.stream import MixedStream
from repotune.finetune.tuning import follow_plan

MINUTES, PASSAGES = 2, 24
_REPLAY_SHARE = 1 / 3  # of the windows come from all training files, so that those are not forgotten
_RATE_SHARE = 0.3  # of the first generation's


@dataclass(frozen=True)
class Refreshed:
    outcome: str
    """`promoted`, `declined`, `unchanged` or `rolled_back`."""
    generation: int
    """The one that is served now."""
    summary: str
    old_loss: float | None = None
    new_loss: float | None = None


def rollback(folder: Path) -> Refreshed:
    Run.named(folder)
    with claimed(folder):
        served = roll_back(folder)
    return Refreshed("rolled_back", served, f"{folder} serves generation {served} again.")


def refresh(folder: Path, settings: Settings) -> Refreshed:
    """`settings` are the run's own, with this command's budget and device."""
    with claimed(folder):
        _check_refreshable(Run.open(folder), old := Run.open(current(folder)))
        lineage, before, paths = Lineage.read(folder), load_corpus(old.corpus), [*map(Path, old.record.sources)]
        today = split_as_before(scan(paths, settings.corpus), before, Languages(settings.corpus.languages))
        changed = [document for document in changed_parts(today, before) if document.code]
        if not changed or corpus_fingerprint(today) == lineage.declined:
            why = "These files were tried before" if changed else "No training file has new code"
            return Refreshed("unchanged", lineage.served, f"{why}, so generation {lineage.served} stays.")
        log.info("Training files with new code: %d.", len(changed))
        eval_set = open_eval_set(today, settings)
        remove_unused(folder)
        try:
            new = _next_generation(old, lineage.newest + 1, today, settings)
            run_stage(partial(_learn, old.folder), new, refuse)
            release_memory()
            merge_run(new := Run.open(new.folder))
            return _judge(folder, old, new, eval_set)
        finally:
            remove_unused(folder)


def _check_refreshable(root: Run, served: Run) -> None:
    record = root.record
    if record.unmeasured or record.generation > 1:
        raise ConfigError(f"{root.folder} was made from another run. Refresh the one that `fit --out` named.")
    if not root.finished:
        raise StorageError(f"{root.folder} is not finished. Run the same `repotune fit` again first.")
    if not wiring.can_refresh(record.settings) or not load_corpus(served.corpus).part("train"):
        raise ConfigError("Only a run that learned a repository on the local backend can be refreshed. Fit again.")
    if damaged := damage_in_adapter(served.adapter):
        raise StorageError(f"{damaged} is damaged or missing. Restore it, roll back, or fit again.")


def _next_generation(old: Run, generation: int, today: Corpus, settings: Settings) -> Run:
    record, run = old.record, Run(folder_of(old.root, generation), old.record)
    run.update(
        **dict.fromkeys(("plan", "training", "exported", "evaluated"), None),
        settings=settings,
        generation=generation,
        serves="tuned",
        holes=0,
        fingerprints=record.fingerprints | {"corpus": corpus_fingerprint(today)},
        reading_rules=READING_RULES,
        commit=commit_of([*map(Path, record.sources)], settings.corpus.until),
        threshold=threshold_from_use(UsageLog.of(old).read(), record.generation, record.threshold),
    )
    check_room(run)
    save_corpus(today, run.corpus)
    for file in filter(Path.exists, (old.history, old.tables)):
        with storage.atomic(run.folder / file.name) as copy:
            shutil.copyfile(file, copy)
    return run


def _learn(old_folder: Path, folder: Path, devices: Devices, consent: Consent) -> None:
    old, run = Run.open(old_folder), Run.open(folder)
    settings, today = run.record.settings, load_corpus(run.corpus)
    plan = old.plan.model_copy(update={"learning_rate": Run.open(old.root).plan.learning_rate * _RATE_SHARE})
    code = HoleSource(today, settings.examples)
    sources = [code, *wiring.stored_sources(old)[1:]]
    with start_session(run, sources, plan, plan.longest or plan.layout.limit, devices, consent) as session:
        seeded = settings.model_copy(update={"seed": settings.seed + run.record.generation})
        setup = stream_setup(session, plan, today.part("train"), seeded)
        changes = code.stream(changed_parts(today, load_corpus(old.corpus)), setup)
        stream = MixedStream(changes, open_streams(sources, setup).train, _REPLAY_SHARE)
        session.make_room(stream, plan)
        plan.steps, most = count_steps(stream, plan.batch_tokens, settings.train, session.time_steps)
        plan.most_steps = most if settings.train.minutes else None
        state, stored = session.trainer.state(), load_file(old.adapter / "adapter_model.safetensors")
        weights = {name: stored[name.replace(".default", "")] for name in state["weights"]}  # as PEFT saves them
        session.trainer.restore(state | {"weights": weights})
        # The last step is kept, and is judged afterwards, so one batch will do for validation.
        follow_plan(run, plan, session, stream, stream.batch(0, plan.batch_tokens)[0], settings.train, seeded.seed)


def _judge(root: Path, old: Run, new: Run, eval_set: EvalSet) -> Refreshed:
    passages = choose_passages(eval_set.corpus.part("test"), eval_set.languages, eval_set.count, eval_set.seed)
    before, after = (_held_out_loss(run, passages, eval_set.codebase, new.record.settings) for run in (old, new))
    said = f"On held-out code the loss went from {before:.3f} to {after:.3f}"
    if after > before:
        lineage = Lineage.read(root)
        lineage.model_copy(update={"declined": new.record.fingerprints["corpus"]}).write(root)
        summary = f"{said}, so generation {lineage.served} stays. The next refresh tries these changes with newer ones."
        return Refreshed("declined", lineage.served, summary, before, after)
    export_run(new)
    storage.remove(new.checkpoints)
    promote(root, generation := new.record.generation)
    summary = f"{said}, so generation {generation} is served now. Its files are in {new.folder}."
    return Refreshed("promoted", generation, summary, before, after)


def _held_out_loss(run: Run, passages: list[Hole], codebase: Codebase, settings: Settings) -> float:
    """Nats a token, of the system that the run serves, with today's files to retrieve from."""
    systems = LocalSystems.of(run, settings.runtime)
    completer = systems.completer("tuned" if run.record.serves == "tuned" else "base", codebase)
    loss, tokens = 0.0, 0
    with bar(f"Scoring generation {run.record.generation}", len(passages)) as advance:
        for number, passage in enumerate(passages, 1):
            loss += completer.engine.nll(completer.prompt(passage), passage.middle)
            tokens += len(completer.engine.tokenizer.encode(passage.middle))
            advance(number, "")
    return loss / tokens
