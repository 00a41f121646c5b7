"""A model's prompt format, markers and lengths. A run stores its layout, so that serving matches training."""

from dataclasses import dataclass, replace
from typing import Annotated

from pydantic import PlainSerializer, PlainValidator

from repotune.core.config.sections import FimOrder, PromptSettings
from repotune.core.prompt.families import Family
from repotune.core.prompt.formats import (
    PREFIX_ONLY,
    SPM_CONTINUOUS,
    PromptFormat,
    fim_format,
    format_named,
    llama_server_format,
)
from repotune.errors import ConfigError

_CPU_PREFIX_TOKENS = 512
# In prefix-first order no two holes share a suffix, so it is shorter.
_CPU_SUFFIX_TOKENS = {"prefix_first": 128, "suffix_first": 320}
_CPU_RETRIEVED_TOKENS = 256
_ACCELERATOR_SCALE = 3
_CONTEXT_SHARE = 0.7  # of the model's limit; the rest is room for the lead and the middle
_TAUGHT_LEAD_LINES = 6

StoredByName = Annotated[PromptFormat, PlainValidator(format_named), PlainSerializer(lambda known: known.name)]


@dataclass(frozen=True)
class TaughtMarkers:
    """Markers that a model has learned for its export and its edits, although it suggests from the prefix alone."""

    family: str
    suffix_tokens: int


@dataclass(frozen=True)
class Layout:
    format: StoredByName
    family: str | None
    """The name of the model's markers. It is None for a model that reads the prefix alone."""
    lead_lines: int
    """The most lines that the lead spans, the current one included. With 0 there is no lead, as in llama-server."""
    prefix_tokens: int
    suffix_tokens: int
    retrieved_tokens: int
    limit: int
    """The most tokens that the model takes, its answer included."""
    blend: bool = False
    """True if the repository's n-gram counts have a vote on each token."""
    taught: TaughtMarkers | None = None

    @property
    def context_tokens(self) -> int:
        return self.prefix_tokens + self.suffix_tokens + self.retrieved_tokens

    def as_in_llama_server(self) -> "Layout":
        """Return the layout in which llama-server asks the same weights. It has no lead and no blend."""
        filling = self.filling()
        return replace(filling, format=llama_server_format(filling.format), lead_lines=0, blend=False)

    def filling(self) -> "Layout":
        """Return the layout in which the same weights fill a hole. Without `taught` markers, that is this one."""
        if self.taught is None:
            return self
        suffix_tokens = self.taught.suffix_tokens
        return replace(
            self,
            format=SPM_CONTINUOUS,
            family=self.taught.family,
            prefix_tokens=self.prefix_tokens - suffix_tokens,
            suffix_tokens=suffix_tokens,
            taught=None,
        )

    def served_from_the_prefix(self) -> "Layout":
        """Return the layout whose `filling` is this one."""
        assert self.family and self.format == SPM_CONTINUOUS
        return replace(self.prefix_only(), taught=TaughtMarkers(self.family, self.suffix_tokens))

    def with_path(self) -> "Layout":
        """Return the layout for weights that have always seen a file under its real path."""
        if self.format != fim_format(self.format.order):
            return self
        return replace(self, format=fim_format(self.format.order, with_path=True))

    def prefix_only(self) -> "Layout":
        """Return the layout for a model without markers. The suffix's share of the tokens goes to the prefix."""
        prefix_tokens = self.prefix_tokens + self.suffix_tokens
        return replace(self, format=PREFIX_ONLY, family=None, prefix_tokens=prefix_tokens, suffix_tokens=0, taught=None)


def choose_layout(settings: PromptSettings, family: Family | None, native: bool, limit: int, on_cpu: bool) -> Layout:
    """Fill in what `settings` leave open. A `native` model came with FIM training; any other is about to be taught."""
    order = settings.order or (family.order if family and native else "suffix_first")
    if family and family.middle is None and order == "prefix_first":
        raise ConfigError(f"The {family.name} family has no middle marker. Set `prompt.order` to suffix_first.")
    prefix_tokens, suffix_tokens, retrieved_tokens = _choose_lengths(settings, order, limit, on_cpu)

    whole_lead = settings.whole_lead
    if whole_lead is None:
        whole_lead = not native and settings.lead_lines is None
    whole_lead = whole_lead and order == "suffix_first" and settings.lead_lines != 0

    lead_lines = settings.lead_lines
    if lead_lines is None:
        lead_lines = 1 if native or whole_lead else _TAUGHT_LEAD_LINES

    if family is None:
        prompt_format = PREFIX_ONLY
    elif whole_lead:
        prompt_format = SPM_CONTINUOUS
    else:
        prompt_format = fim_format(order)
    return Layout(
        format=prompt_format,
        family=family.name if family else None,
        lead_lines=lead_lines,
        prefix_tokens=prefix_tokens,
        suffix_tokens=suffix_tokens,
        retrieved_tokens=retrieved_tokens,
        limit=limit,
        blend=retrieved_tokens > 0 if settings.blend is None else settings.blend,
    )


def _choose_lengths(settings: PromptSettings, order: FimOrder, limit: int, on_cpu: bool) -> tuple[int, int, int]:
    """Return the numbers of prefix, suffix and retrieved tokens."""
    usual_total = _CPU_PREFIX_TOKENS + _CPU_SUFFIX_TOKENS[order] + _CPU_RETRIEVED_TOKENS
    scale = min(1 if on_cpu else _ACCELERATOR_SCALE, _CONTEXT_SHARE * limit / usual_total)

    def length(asked: int | None, on_a_cpu: int) -> int:
        return int(on_a_cpu * scale) if asked is None else asked

    lengths = (
        length(settings.prefix_tokens, _CPU_PREFIX_TOKENS),
        length(settings.suffix_tokens, _CPU_SUFFIX_TOKENS[order]),
        length(settings.retrieved_tokens, _CPU_RETRIEVED_TOKENS),
    )
    if sum(lengths) >= limit:
        raise ConfigError(
            f"The prompt's lengths add up to {sum(lengths)} tokens, and the model takes {limit}. "
            "Lower `prompt.prefix_tokens`, `prompt.suffix_tokens` or `prompt.retrieved_tokens`."
        )
    return lengths
