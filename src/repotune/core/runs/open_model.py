"""A model that is loaded and ready to answer, as `repotune.load` returns it and a server holds it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

from repotune.core.config.sections import ChatStyle, CorpusSettings
from repotune.core.corpus.editor_names import EditorName
from repotune.core.corpus.gate import ContextGate
from repotune.core.corpus.roots import path_in_corpus
from repotune.core.corpus.text import normalize
from repotune.core.engine.completer import MAX_TOKENS, Completer, Completion, Options
from repotune.core.prompt.context.buffers import admitted
from repotune.core.prompt.context.index import RepoIndex
from repotune.core.prompt.context.snippets import Snippet
from repotune.core.prompt.families import edit_markers
from repotune.core.prompt.ownership import private_cache
from repotune.core.runs.assessment import ServingOptions
from repotune.core.runs.attention import Trial
from repotune.core.runs.usage import UsageLog
from repotune.errors import ConfigError

DEFAULT_THRESHOLD = 0.6
"""The confidence below which an editor is shown nothing, unless validation has chosen another."""
DEFAULT_EDIT_THRESHOLD = 0.8

_MAX_GATES = 256


def threshold_of(options: ServingOptions) -> float:
    return DEFAULT_THRESHOLD if options.threshold is None else options.threshold


@dataclass(frozen=True)
class Provenance:
    """What a client is told about where the weights come from. A model without a run has none of it."""

    commit: str | None = None
    generation: int | None = None
    serves: str | None = None
    """Either `tuned` or `base_retrieval`."""


@dataclass(frozen=True)
class OpenModel:
    name: str
    completer: Completer
    threshold: float = DEFAULT_THRESHOLD
    edit_threshold: float = DEFAULT_EDIT_THRESHOLD
    sources: tuple[str, ...] = ()
    """The folders whose files the index holds."""
    chat_style: ChatStyle | None = None
    """The style that the weights learned conversations in."""
    provenance: Provenance = field(default_factory=Provenance)
    usage: UsageLog = field(default_factory=UsageLog.without_a_run)
    corpus_rules: CorpusSettings = field(default_factory=CorpusSettings)
    """The settings that say which files in `sources` are read."""
    trial: Trial | None = None
    """The trial of block attention, if the base has had none. A server makes it in its spare time."""

    def complete(
        self,
        prefix: str,
        suffix: str = "",
        *,
        path: str | Path = "",
        max_tokens: int = MAX_TOKENS,
        single_line: bool = False,
        silent_when_unsure: bool = False,
    ) -> Completion:
        """Return what belongs between `prefix` and `suffix`. `path` names the file, so that retrieval leaves it out."""
        if max_tokens < 1:
            raise ConfigError(f"max_tokens is {max_tokens}. Ask for at least 1.")
        threshold = self.threshold if silent_when_unsure else 0.0
        options = Options(max_tokens, "line" if single_line else "block", threshold)
        return self.completer.complete(prefix, suffix, self.corpus_path(path), options)

    @property
    def knows_edits(self) -> bool:
        return edit_markers(self.completer.engine.tokenizer) is not None

    @property
    def index(self) -> RepoIndex | None:
        return self.completer.builder.snapshot()

    @property
    def gate(self) -> ContextGate:
        """The gate for other files' text. Each key has its own, or a wait would tell which files another has open."""
        return self._gate_of_owner()

    @cached_property
    def _gate_of_owner(self) -> Callable[[], ContextGate]:
        return private_cache(_MAX_GATES)(partial(ContextGate, self.sources, self.corpus_rules))

    def context_files(self, files: Sequence[Snippet]) -> list[Snippet]:
        """Return those of an editor's files that may be context, under the names that a prompt gives them."""
        named = []
        for file in admitted(files, self.gate):
            # A buffer takes the place of its saved file, so it needs the name that the index has for that.
            path = self.corpus_path(normalize(file.path)) if file.whole else EditorName.parse(file.path).path
            named.append(replace(file, path=path))
        return named

    def corpus_path(self, path: str | Path) -> str:
        """Return the name that the index has for a file which an editor calls `path`."""
        if not path:
            return ""
        index = self.index
        return path_in_corpus(path, self.sources, index.paths if index else set())
