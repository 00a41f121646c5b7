"""The sections of the settings. Each part of the product is given its own. None means derived when it is needed."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_validator

from repotune.core.config.paths import expand_home

Kind = Literal["node", "siblings", "rest_of_line", "lines", "mid_word", "span", "empty"]
Optimizer = Literal["adamw", "muon"]
FimOrder = Literal["prefix_first", "suffix_first"]
Precision = Literal["auto", "int8", "float32", "bfloat16", "float16"]
PromptFormat = Literal["template", "plain", "sft"]
Quantization = Literal["F16", "Q8_0", "Q4_0", "Q4_K_S", "Q4_K_M", "Q5_K_S", "Q5_K_M", "Q6_K"]
Strategy = Literal["auto", "ddp", "fsdp", "deepspeed"]

CACHE_MEGABYTES = 512

Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(gt=0)]
Amount = Annotated[float, Field(gt=0)]
Strings = Annotated[tuple[str, ...], BeforeValidator(lambda value: (value,) if isinstance(value, str) else value)]
Folders = Annotated[Strings, AfterValidator(lambda names: tuple(map(expand_home, names)))]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @field_validator("*")
    @classmethod
    def _from_home(cls, value: Any) -> Any:
        return expand_home(value) if isinstance(value, Path) else value


class LanguageSettings(Section):
    """A language, as data. `core/corpus/languages.yaml` holds the built-in ones in this form."""

    extensions: Strings = ()
    filenames: Strings = ()
    interpreters: Strings = ()
    """The programs that a script's `#!` line may name, without their version."""
    grammar: Annotated[str, Field(pattern=r"^tree_sitter_\w+:\w+$")] | None = None
    scripts_only: bool = False
    """Whether the grammar is for what stands between `<script>` tags, as in a Vue or Svelte component."""
    containers: Strings = ()
    """Node types whose children are worth asking for: blocks, argument lists and the like."""
    comments: Strings = ()
    """What a comment line starts with."""
    code: bool = True
    """False for prose and data, which get a small share of training and of the verdict."""


class CorpusSettings(Section):
    include: Strings = ()
    exclude: Strings = ()
    validation: Folders = ()
    test: Folders = ()
    validation_share: Annotated[float, Field(gt=0, lt=0.5)] = 0.07
    test_share: Annotated[float, Field(gt=0, lt=0.5)] = 0.2
    max_file_bytes: Count = 1_000_000
    max_line_length: Count = 2_000
    until: Annotated[str, Field(min_length=1, coerce_numbers_to_str=True)] | None = None
    """A git reference. The files are read as they stood at that commit."""
    languages: dict[str, LanguageSettings] = {}
    encodings: Strings = ("cp1252",)
    """What a file may be in when it is not Unicode and does not name its encoding."""

    @field_validator("encodings")
    @classmethod
    def _are_text_encodings(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        for name in names:
            try:
                "a".encode(name)
            except (LookupError, ValueError):
                raise ValueError(f"{name!r} is no text encoding. Use Python's names, such as cp1251 or gbk") from None
        return names


class PromptSettings(Section):
    order: FimOrder | None = None
    lead_lines: Annotated[int, Field(ge=0, le=50)] | None = None
    """1 is the current line alone, 0 is no lead."""
    whole_lead: bool | None = None
    """In suffix-first order, all of the prefix is the lead. It is for a base that is taught, unless lines are given."""
    prefix_tokens: Annotated[int, Field(ge=8)] | None = None
    suffix_tokens: Annotated[int, Field(ge=0)] | None = None
    retrieved_tokens: Annotated[int, Field(ge=0)] | None = None
    cursor_context: bool | None = None
    """Retrieve anew for each line. On by default; off, snippets change only with the window."""
    blend: bool | None = None
    """Let n-gram counts vote on each token. By default on with retrieval, unless validation finds that it hurts."""


class ExampleSettings(Section):
    mix: dict[Kind, Annotated[float, Field(ge=0)]] = {
        "rest_of_line": 0.35,
        "node": 0.2,
        "siblings": 0.1,
        "lines": 0.12,
        "mid_word": 0.1,
        "span": 0.05,
        "empty": 0.08,
    }
    middle_tokens: Count = 96
    holes_per_window: Count | None = None
    no_lead_share: Share = 0.4
    retrieval_share: Share = 0.25

    @field_validator("mix")
    @classmethod
    def _asks_for_something(cls, mix: dict[Kind, float]) -> dict[Kind, float]:
        if not any(mix.values()):
            raise ValueError("give at least one kind of hole a weight above 0")
        return mix


class DatasetSettings(Section):
    share: Annotated[float, Field(gt=0, lt=1)] = 0.25
    """Of the examples, where a repository is learned too."""
    max_tokens: Annotated[int, Field(ge=32)] | None = None
    shuffle_buffer: Count = 10_000
    prompt_format: PromptFormat | None = None


class EditSettings(Section):
    learn: bool = False
    share: Annotated[float, Field(gt=0, lt=1)] = 0.25
    """Of the windows. One of edits has about one and a half times the tokens of one of holes."""
    made_up_share: Share = 0.4
    max_commits: Count = 2000


class TinkerSettings(Section):
    model: str | None = None
    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9_.-]+$")] | None = None
    merge: bool | None = None
    keep_states_days: Annotated[float, Field(ge=0.05, le=3650)] = 7
    timeout_minutes: Amount = 90


class TrainSettings(Section):
    minutes: Amount | None = None
    tokens: Count | None = None
    passes: Amount | None = None
    steps: Count | None = None
    optimizer: Optimizer = "adamw"
    learning_rate: Amount | None = None
    warmup_share: Annotated[float, Field(ge=0, lt=1)] = 0.05
    weight_decay: Annotated[float, Field(ge=0)] = 0.0
    clip: Amount = 1.0
    batch_tokens: Count | None = None
    context_weight: Annotated[float, Field(ge=0)] | None = None
    rank: Count = 16
    alpha: Amount = 32
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.0
    train_head: bool = False
    gradient_checkpointing: bool | None = None
    quantize: Literal["4bit"] | None = None
    validations: Count = 4

    @model_validator(mode="before")
    @classmethod
    def _ten_minutes_unless_bounded(cls, values: Any) -> Any:
        bounds = ("minutes", "tokens", "passes", "steps")
        if isinstance(values, dict) and all(values.get(bound) is None for bound in bounds):
            return {**values, "minutes": 10}
        return values


class EvalSettings(Section):
    holes: Count | None = None
    """Rest-of-line holes. A quarter as many of the other kinds come on top."""
    edits: Count | None = None
    """Real edits; by default as many as holes. Quiet cases and synthetic edits come on top."""
    minutes: Amount = 30


class ExportSettings(Section):
    quantization: Quantization = "Q8_0"

    @field_validator("quantization", mode="before")
    @classmethod
    def _any_case(cls, name: Any) -> Any:
        return name.upper() if isinstance(name, str) else name


class DraftSettings(Section):
    in_fit: bool = False
    head: Path | None = None
    use: Literal["auto", "always", "never"] = "auto"
    trunk: Literal["torch", "mlx"] = "torch"
    topk: Count = 64
    max_docs: Count | None = None
    max_positions_per_doc: Count = 1600
    min_completion_tokens: Count | None = None
    self_written: bool = False
    shard_positions: Count = 200_000
    minutes: Amount = 10
    steps: Count | None = None
    depth: Annotated[int, Field(ge=1, le=8)] = 3
    kl_weight: Annotated[float, Field(ge=0)] = 1.0
    state_weight: Annotated[float, Field(ge=0)] = 16.0
    vocabulary_size: Annotated[int, Field(ge=32)] = 16_384
    learning_rate: Amount = 5e-3
    batch_positions: Count = 2048


class Sampling(Section):
    temperature: Annotated[float, Field(ge=0)] = 0.0
    """0 is greedy."""
    top_p: Annotated[float, Field(gt=0, le=1)] = 1.0
    top_k: Annotated[int, Field(ge=0)] = 0
    repetition_penalty: Amount = 1.0
    seed: Annotated[int, Field(ge=0, lt=2**63)] | None = None


GREEDY = Sampling()


class SampleSettings(Sampling):
    temperature: Annotated[float, Field(ge=0)] = 0.8
    top_p: Annotated[float, Field(gt=0, le=1)] = 0.95
    max_new_tokens: Count = 256
    mode: Literal["chat", "base"] = "chat"
    prompt_format: PromptFormat | None = None
    system: str | None = None
    think: bool | None = None


class ServeSettings(Section):
    host: Annotated[str, Field(min_length=1)] = "127.0.0.1"
    port: Annotated[int, Field(ge=0, le=65535)] = 8012
    allow_hosts: Strings = ()
    threshold: Share | None = None
    queue: Count = 16
    read_ahead: bool = True
    """Between keys, read the prompt that the next line will probably have."""
    count_usage: bool = True
    """Keep counts of the suggestions that are shown and accepted."""


@dataclass(frozen=True)
class Runtime:
    """Where and how to compute. These stand at the top level of the settings."""

    device: str = "auto"
    dtype: Precision = "auto"
    devices: int = 1
    strategy: Strategy = "auto"
    cache_megabytes: int = CACHE_MEGABYTES
    seed: int = 0
