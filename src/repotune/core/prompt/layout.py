"""How a hole is laid out for one model. A run stores its layout, so that serving matches training."""

from dataclasses import dataclass, replace

from repotune.core.config.sections import FimOrder, PromptSettings
from repotune.core.prompt.families import Family
from repotune.errors import ConfigError

# Prefix, suffix and retrieved tokens on a CPU. In prefix-first order no two holes share a suffix, so it is shorter.
_LENGTHS = {"prefix_first": (512, 128, 256), "suffix_first": (512, 320, 256)}
_ACCELERATOR_SCALE = 3
_TAUGHT_LEAD_LINES = 6


@dataclass(frozen=True)
class Layout:
    family: str | None
    """None for a model without markers, which reads the prefix alone."""
    order: FimOrder
    lead_lines: int
    """The most lines that the lead spans, the current one included. 0 is the no-lead layout of llama-server."""
    prefix_tokens: int
    suffix_tokens: int
    retrieved_tokens: int
    limit: int
    """The most tokens that the model takes, its answer included."""
    whole_lead: bool = False
    cursor_context: bool = False
    """Whether the retrieved tokens follow from the lines just above the cursor. If not, from the window's start."""
    blend: bool = False
    """Whether the repository's n-gram counts have a vote on each token."""

    @property
    def leads_from_start(self) -> bool:
        """The hole opens where the window does, so that no marker stands between the cursor and the text above it."""
        return self.whole_lead and self.lead_lines > 0 and self.order == "suffix_first"

    @property
    def follows_cursor(self) -> bool:
        """Whether each line has snippets of its own."""
        return self.cursor_context and self.retrieved_tokens > 0

    @property
    def snippets_follow_suffix(self) -> bool:
        """A new line then leaves the suffix in the cache. Only a base that is taught its layout can read them there."""
        return self.cursor_context and self.whole_lead and self.order == "suffix_first" and self.family is not None

    @property
    def omits_middle(self) -> bool:
        """The answer just goes on from the prefix. llama-server's prompt then forks off ours only at the cursor."""
        return self.snippets_follow_suffix and self.lead_lines > 0

    @property
    def exports_one_line(self) -> bool:
        """A base that is taught for minutes writes on past its answer, so other programs are told to stop it."""
        return self.whole_lead and self.family is not None

    @property
    def rereads_suffix(self) -> bool:
        """Whether each key moves the suffix, so that no cache can hold it."""
        return self.family is not None and self.order == "prefix_first" and self.lead_lines == 0

    def as_in_llama_server(self) -> "Layout":
        """It has no lead and no blend, and its snippets come first and do not follow the cursor."""
        return replace(self, lead_lines=0, cursor_context=False, blend=False)

    def prefix_only(self) -> "Layout":
        """Without markers, where the suffix's share goes to the prefix."""
        return replace(self, family=None, prefix_tokens=self.prefix_tokens + self.suffix_tokens, suffix_tokens=0)

    @property
    def context_tokens(self) -> int:
        return self.prefix_tokens + self.suffix_tokens + self.retrieved_tokens


def choose_layout(settings: PromptSettings, family: Family | None, native: bool, limit: int, on_cpu: bool) -> Layout:
    """`native` says that the model came with FIM training; otherwise it is about to be taught."""
    order = settings.order or (family.order if family and native else "suffix_first")
    defaults = _LENGTHS[order]
    scale = min(
        1 if on_cpu else _ACCELERATOR_SCALE, 0.7 * limit / sum(defaults)
    )  # leaves room for the lead and the middle
    asked = (settings.prefix_tokens, settings.suffix_tokens, settings.retrieved_tokens)
    prefix, suffix, retrieved = (
        int(default * scale) if tokens is None else tokens for tokens, default in zip(asked, defaults, strict=True)
    )
    if prefix + suffix + retrieved >= limit:
        raise ConfigError(
            f"The prompt's lengths add up to {prefix + suffix + retrieved} tokens, and the model takes {limit}. "
            "Lower `prompt.prefix_tokens`, `prompt.suffix_tokens` or `prompt.retrieved_tokens`."
        )
    if family and family.middle is None and order == "prefix_first":
        raise ConfigError(f"The {family.name} family has no middle marker. Set `prompt.order` to suffix_first.")
    lead_lines, whole = settings.lead_lines, settings.whole_lead
    if whole is None:
        whole = not native and lead_lines is None
    whole = whole and order == "suffix_first"
    if lead_lines is None:
        lead_lines = 1 if native or whole else _TAUGHT_LEAD_LINES
    cursor_context = settings.cursor_context is not False
    blend = cursor_context and retrieved > 0 if settings.blend is None else settings.blend
    name = family.name if family else None
    return Layout(name, order, lead_lines, prefix, suffix, retrieved, limit, whole, cursor_context, blend)
