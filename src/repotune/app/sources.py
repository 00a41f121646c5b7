"""What `fit` was pointed at: repositories, datasets, or both."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from repotune.core.config.settings import CorpusSettings, Settings
from repotune.core.corpus.document import Corpus
from repotune.core.corpus.records import is_data_file, is_hub_name
from repotune.core.corpus.scan import scan
from repotune.core.runs.snapshot import corpus_fingerprint
from repotune.errors import ConfigError
from repotune.features.datasets.tables import Tables
from repotune.features.edits.history import EditHistory, mine
from repotune.features.pretrain.dataset import data_files_of


@dataclass(frozen=True)
class Sources:
    corpus: Corpus
    """The repositories' files. Without a repository, the texts of a dataset's held-out holes."""
    tables: Tables | None
    names: list[str]
    history: EditHistory | None = None

    @property
    def fingerprints(self) -> dict[str, str]:
        optional = {"dataset": self.tables, "history": self.history}
        return {"corpus": corpus_fingerprint(self.corpus)} | {
            key: source.fingerprint if source else "" for key, source in optional.items()
        }

    def describe(self) -> str:
        corpus, tables, said = self.corpus, self.tables, []
        if not (tables and tables.held_out):
            counts = [len(corpus.part(split)) for split in ("train", "validation", "test")]
            sides = "each split within itself" if corpus.split_within_files else "{} train, {} validation, {} test"
            said.append(
                f"Read {len(corpus.documents)} files ({sides.format(*counts)}); {len(corpus.skipped)} skipped, "
                f"{len(corpus.redactions)} secrets masked."
            )
        if tables:
            held = " and ".join(f"{len(rows)} for {side}" for side, rows in tables.held_out.items())
            size = "is streamed from the hub" if tables.rows is None else f"has {tables.rows:,} rows"
            said.append(f"The dataset {size}" + (f"; held out are {held}." if held else "."))
        if self.history:
            hunks = [
                sum(len(revision.hunks) for commit in own for revision in commit.revisions)
                for own in self.history.commits.values()
            ]
            said += [
                "Its history has {:,} edits to train on, {:,} for validation and {:,} for the test.".format(*hunks),
                *self.history.lacks,
            ]
        return " ".join(said)


def read_sources(paths: Sequence[Path], settings: Settings) -> Sources:
    """With a repository, the verdict is on its files, and all of a dataset is trained on."""
    datasets = {path: found for path in paths if (found := _tables_at(path, settings.corpus))}
    folders, listed = [path for path in paths if path not in datasets], [*dict.fromkeys(chain(*datasets.values()))]
    corpus = scan(folders, settings.corpus) if folders or not listed else None
    tables = Tables.survey(listed, settings.corpus, holding_out=corpus is None) if listed else None
    names = [str(path.resolve()) if path.exists() else path.as_posix() for path in folders or paths]
    if corpus is None and (settings.edits.learn or settings.corpus.until):
        raise ConfigError("--edits and --until need a repository, and only datasets were named. Add one.")
    history = (
        mine(folders, corpus, settings.corpus, settings.edits.max_commits) if corpus and settings.edits.learn else None
    )
    return Sources(corpus or Corpus(tuple(tables.documents() if tables else ())), tables, names, history)


def _tables_at(path: Path, settings: CorpusSettings) -> list[Path | str]:
    if path.is_dir():
        return data_files_of(path, settings)
    if is_data_file(path) or path.suffix.lower() == ".json":
        return [path]
    return [path.as_posix()] if is_hub_name(path.as_posix()) else []
