"""Where the features are plugged into training and scoring. To remove one, delete its folder and its statements here.

Each feature is given its own sections of the settings. It is imported on use, so that no command waits for them all.
"""

from collections.abc import Sequence
from pathlib import Path

from repotune.core.config.settings import Settings
from repotune.core.corpus.document import Corpus
from repotune.core.corpus.languages import Languages
from repotune.core.corpus.scan import scan
from repotune.core.runs.bases import base_name
from repotune.core.runs.generation import RunGeneration
from repotune.core.runs.learned import without_learned_by
from repotune.core.runs.snapshot import load_corpus
from repotune.errors import ConfigError
from repotune.evaluate.completion import CompletionScorer
from repotune.evaluate.drift import DriftScorer, ExportScorer
from repotune.evaluate.eval_set import EvalSet
from repotune.evaluate.report import Scorer
from repotune.evaluate.systems import LocalSystems, Systems
from repotune.finetune.backend import Backend, Consent
from repotune.finetune.backends.local import LocalBackend
from repotune.finetune.backends.unsloth import UnslothBackend
from repotune.finetune.holes import HoleSource
from repotune.finetune.source import TrainingSource


def open_backend(settings: Settings, consent: Consent) -> Backend:
    from repotune.features.tinker.backend import TinkerBackend

    if settings.backend == "tinker":
        return TinkerBackend(settings.tinker, settings.train, settings.runtime, consent)
    if settings.backend == "unsloth":
        return UnslothBackend(settings.train, settings.runtime)
    if settings.backend == "local":
        return LocalBackend(settings.train, settings.runtime)
    raise ConfigError(f"This repotune has no {settings.backend} backend. Choose --backend local.")


def can_refresh(settings: Settings) -> bool:
    """Only the local backend goes on from an adapter."""
    return settings.backend == "local"


def read_sources(
    paths: Sequence[Path], settings: Settings, resumed: RunGeneration | None = None
) -> tuple[list[TrainingSource], list[Path]]:
    """Read what `fit` was given. Also return the paths that the verdict is on: repositories, or else datasets."""
    from repotune.features.datasets.source import DatasetSource, find_datasets
    from repotune.features.edits.source import EditSource

    sources: list[TrainingSource] = []
    datasets: dict[Path, list[Path | str]] = {}
    datasets |= find_datasets(paths, settings.corpus)
    folders = [path for path in paths if path not in datasets]
    if folders or not datasets:
        corpus = scan(folders, settings.corpus)
        if settings.base:
            base = base_name(settings.base, settings.device)
            corpus = without_learned_by(base, corpus, Languages(settings.corpus.languages), needs_test=resumed is None)
        sources.append(HoleSource(corpus, settings.examples))
        if settings.edits.learn:
            sources.append(EditSource.read(folders, corpus, settings.corpus, settings.edits))
    elif settings.edits.learn or settings.corpus.until:
        raise ConfigError("--edits and --until need a repository, and only datasets were named. Add one.")
    if datasets:
        no_lead_share = settings.examples.no_lead_share
        dataset = DatasetSource.read(datasets, settings.corpus, settings.dataset, no_lead_share, not folders)
        sources.append(dataset.continuing(resumed) if resumed else dataset)
    return sources, folders or list(paths)


def stored_sources(generation: RunGeneration) -> list[TrainingSource]:
    """Return the same sources again, from a generation's folder."""
    from repotune.features.datasets.source import DatasetSource
    from repotune.features.edits.source import EditSource

    settings = generation.record.settings
    corpus = load_corpus(generation.corpus)
    sources: list[TrainingSource] = [HoleSource(corpus, settings.examples)] if corpus.part("train") else []
    if settings.edits.learn:
        sources.append(EditSource.load(generation, corpus, settings.edits))
    if generation.record.fingerprints.get("dataset"):
        sources.append(DatasetSource.load(generation, settings.dataset, settings.examples.no_lead_share))
    return sources


def follow_cut_off(generation: RunGeneration, corpus: Corpus) -> None:
    """Split a refreshed generation's edits anew if its cut-off has moved, or it would be tested on what it learned."""
    from repotune.features.edits.source import EditSource

    settings = generation.record.settings
    if settings.edits.learn and corpus.history:
        EditSource.read(generation.repositories, corpus, settings.corpus, settings.edits).save(generation)


def scorers(generation: RunGeneration, systems: Systems, eval_set: EvalSet | None, settings: Settings) -> list[Scorer]:
    """List the scorers in the order in which they add to the report. A run of conversations has no `eval_set`."""
    from repotune.features.datasets.scorer import ReplyScorer
    from repotune.features.edits.scorer import EditScorer

    found: list[Scorer] = [CompletionScorer(systems, eval_set)] if eval_set else []
    if eval_set is None:
        found.append(ReplyScorer(systems, generation, generation.record.settings.eval.holes))
    if eval_set and isinstance(systems, LocalSystems):  # these need logits, which no hosted sampler gives
        found += [ExportScorer(systems, eval_set), DriftScorer(systems, eval_set.corpus)]
        if generation.learned_edits:
            found.append(
                EditScorer(systems, eval_set, generation, settings.eval.edits, generation.record.settings.corpus.until)
            )
    return found


def add_draft_head(run: Path, settings: Settings) -> tuple[float, ...]:
    """Train a head if `fit --draft` asks for one, and return its acceptance by depth."""
    from repotune.features.draft.distilling import add_head

    if settings.draft.in_fit:
        return tuple(add_head(run, settings.draft, settings.runtime).acceptance)
    return ()
