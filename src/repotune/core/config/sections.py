"""The settings come in sections, one for each part of the product. None means off, or derived when needed."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_validator

from repotune.core.config.paths import expand_home

Kind = Literal["node", "siblings", "rest_of_line", "lines", "mid_word", "span", "empty"]
Optimizer = Literal["adamw", "muon"]
FimOrder = Literal["prefix_first", "suffix_first"]
Precision = Literal["auto", "int8", "int4", "float32", "bfloat16", "float16"]
ChatStyle = Literal["template", "plain", "sft"]
Quantization = Literal["F16", "Q8_0", "Q4_0", "Q4_K_S", "Q4_K_M", "Q5_K_S", "Q5_K_M", "Q6_K"]
Strategy = Literal["auto", "ddp", "fsdp", "deepspeed"]

Attention = Literal["auto", "blocks", "full"]

CACHE_MEGABYTES = 512
_DEFAULT_TRAINING_MINUTES = 10


def _string_as_tuple(value: Any) -> Any:
    return (value,) if isinstance(value, str) else value


def _expand_homes(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(expand_home(name) for name in names)


Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(gt=0)]
Amount = Annotated[float, Field(gt=0)]
Strings = Annotated[tuple[str, ...], BeforeValidator(_string_as_tuple)]
Folders = Annotated[Strings, AfterValidator(_expand_homes)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @field_validator("*")
    @classmethod
    def _from_home(cls, value: Any) -> Any:
        return expand_home(value) if isinstance(value, Path) else value


class LanguageSettings(Section):
    """This describes a language as data. `core/corpus/languages.yaml` holds the built-in ones in this form."""

    extensions: Strings = ()
    filenames: Strings = ()
    interpreters: Strings = ()
    """The programs that a script's `#!` line may name, without their version."""
    grammar: Annotated[str, Field(pattern=r"^tree_sitter_\w+:\w+$")] | None = None
    """The tree-sitter module and the function in it that gives the grammar, as `module:function`."""
    scripts_only: bool = False
    """True if the grammar is for what stands between `<script>` tags, as in a Vue or Svelte component."""
    containers: Strings = ()
    """The node types whose children are worth asking for: blocks, argument lists and the like."""
    comments: Strings = ()
    """The texts with which a comment line starts."""
    code: bool = True
    """This is False for prose and data, which get a small share of training and of the verdict."""


class CorpusSettings(Section):
    include: Strings = ()
    """If any globs are given here, only the files that match one are read."""
    exclude: Strings = ()
    """Files that match one of these globs are left out."""
    hold_out: Literal["auto", "files"] = "auto"
    """`auto` holds out the newest commits if there are enough, and else files. `files` never reads the history."""
    validation: Folders = ()
    """These folders are held out for validation, in place of `validation_share`."""
    test: Folders = ()
    """These folders are held out for the test, in place of `test_share`."""
    validation_share: Annotated[float, Field(gt=0, lt=0.5)] = 0.07
    test_share: Annotated[float, Field(gt=0, lt=0.5)] = 0.2
    max_file_bytes: Count = 1_000_000
    max_line_length: Count = 2_000
    """A file is skipped if one of its lines has more characters than this."""
    until: Annotated[str, Field(min_length=1, coerce_numbers_to_str=True)] | None = None
    """The files are read as they stood at this git reference."""
    languages: dict[str, LanguageSettings] = {}
    """These languages are added to the built-in ones, by name."""
    encodings: Strings = ("cp1252",)
    """The encodings that are tried on a file which is not Unicode and does not name its own."""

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
    """The order of the prefix and the suffix in a prompt: `prefix_first` is PSM, and `suffix_first` is SPM."""
    lead_lines: Annotated[int, Field(ge=0, le=50)] | None = None
    """The most lines in the lead. 1 is the current line alone, and 0 is no lead."""
    whole_lead: bool | None = None
    """If True, all of the prefix is the lead. A taught base in SPM order has this unless `lead_lines` is set."""
    prefix_tokens: Annotated[int, Field(ge=8)] | None = None
    suffix_tokens: Annotated[int, Field(ge=0)] | None = None
    retrieved_tokens: Annotated[int, Field(ge=0)] | None = None
    """The most tokens of retrieved snippets in a prompt. 0 turns retrieval off."""
    blend: bool | None = None
    """If True, n-gram counts vote on each token. They do with retrieval, unless validation finds that it hurts."""

    @property
    def asks_for_holes(self) -> bool:
        """True if a setting is given that only a prompt with FIM markers has."""
        return (self.order, self.lead_lines, self.whole_lead) != (None, None, None)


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
    """The weight with which each kind of hole is drawn."""
    middle_tokens: Count = 96
    """The most tokens that a hole may have."""
    holes_per_window: Count | None = None
    """The number of holes whose examples share one window of context."""
    no_lead_share: Share = 0.4
    """The share of examples that are laid out without a lead, as llama-server lays out its prompts."""
    retrieval_share: Share = 0.25
    """The least share of windows that get snippets. 85% of the other windows with a lead get them too."""

    @field_validator("mix")
    @classmethod
    def _asks_for_something(cls, mix: dict[Kind, float]) -> dict[Kind, float]:
        if not any(mix.values()):
            raise ValueError("give at least one kind of hole a weight above 0")
        return mix


class DatasetSettings(Section):
    share: Annotated[float, Field(gt=0, lt=1)] = 0.25
    """The dataset's share of the examples, where a repository is learned too."""
    max_tokens: Annotated[int, Field(ge=32)] | None = None
    """The most tokens in any example."""
    shuffle_buffer: Count = 10_000
    """The number of rows that are held in memory to be shuffled."""
    prompt_format: ChatStyle | None = None
    """The way in which chat records are laid out."""


class EditSettings(Section):
    learn: bool = False
    """If True, `fit` learns next edits too, from the git history."""
    share: Annotated[float, Field(gt=0, lt=1)] = 0.25
    """The edits' share of the windows. A window of edits has about 1.5 times the tokens of a window of holes."""
    made_up_share: Share = 0.4
    """The share of edits that are synthetic. It is larger where the history is short."""
    max_commits: Count = 2000
    """The number of commits that are read, from the newest back."""


class TinkerSettings(Section):
    model: str | None = None
    """The service's name for the base, if `base` is a local folder."""
    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9_.-]+$")] | None = None
    """The name under which the sampler weights are kept. By default they take the run folder's name."""
    merge: bool | None = None
    """If True, the model is merged and exported on this machine. By default it is if the base fits here."""
    keep_states_days: Annotated[float, Field(ge=0.05, le=3650)] = 7
    """The number of days for which the service keeps a checkpoint."""
    timeout_minutes: Amount = 90
    """The longest wait for one of the service's jobs."""


MOST_PASSES = 8
"""The most passes that a budget of minutes alone allows. After more, a small repository's validation loss rises."""


class TrainSettings(Section):
    minutes: Amount | None = None
    """The time to train for. It is 10 if none of `minutes`, `tokens`, `passes` and `steps` is set."""
    tokens: Count | None = None
    """The number of tokens to train on."""
    passes: Amount | None = None
    """The number of passes over the code."""
    steps: Count | None = None
    optimizer: Optimizer = "adamw"
    learning_rate: Amount | None = None
    """The peak learning rate."""
    warmup_share: Annotated[float, Field(ge=0, lt=1)] = 0.05
    """The share of the steps over which the learning rate rises to its peak."""
    weight_decay: Annotated[float, Field(ge=0)] = 0.0
    clip: Amount = 1.0
    """The largest norm of a step's gradient."""
    batch_tokens: Count | None = None
    """The approximate number of tokens in a step. A batch is made of whole windows."""
    context_weight: Annotated[float, Field(ge=0)] | None = None
    """The weight in the loss of a token of the context, where a token of the middle has 1."""
    rank: Count = 16
    """The rank of the LoRA adapter."""
    alpha: Amount = 32
    """LoRA's alpha. The adapter's update is scaled by `alpha / rank`."""
    boost: Annotated[float, Field(ge=1, le=100)] = 3.0
    """Passages are learned with the adapter so many times as strong as it is served. That undoes most forgetting."""
    anchors_per_window: Annotated[float, Field(ge=0, le=1)] | None = None
    """An anchor is unrelated text on which the model is held to its base. A long fit of passages gets 0.2."""
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.0
    train_head: bool = False
    """If True, the output matrix gets an adapter too, which unties it from the embeddings."""
    gradient_checkpointing: bool | None = None
    """By default, gradient checkpointing is on only where memory is short."""
    quantize: Literal["4bit"] | None = None
    """With `4bit`, the base's weights are held in 4 bits during training, as in QLoRA."""
    validations: Count = 4
    """The number of times that training stops to validate and to save a checkpoint."""

    @model_validator(mode="before")
    @classmethod
    def _default_minutes_unless_bounded(cls, values: Any) -> Any:
        bounds = ("minutes", "tokens", "passes", "steps")
        if isinstance(values, dict) and all(values.get(bound) is None for bound in bounds):
            return {**values, "minutes": _DEFAULT_TRAINING_MINUTES}
        return values


class EvalSettings(Section):
    holes: Count | None = None
    """The number of rest-of-line holes to score. A quarter as many of the other kinds come on top."""
    edits: Count | None = None
    """The number of real edits to score, by default as many as holes. Quiet and synthetic cases come on top."""
    minutes: Amount = 30
    """The longest that scoring may take. Fewer holes are scored if all would take longer."""


class ExportSettings(Section):
    quantization: Quantization = "Q8_0"

    @field_validator("quantization", mode="before")
    @classmethod
    def _any_case(cls, name: Any) -> Any:
        return name.upper() if isinstance(name, str) else name


class DraftSettings(Section):
    in_fit: bool = False
    """If True, `fit` ends by training a draft head."""
    head: Path | None = None
    """The folder of the draft head. By default it is `MODEL/draft`, if that exists."""
    use: Literal["auto", "always", "never"] = "auto"
    """When to draft with the head. `auto` uses it only where it makes answers faster."""
    trunk: Literal["torch", "mlx"] = "torch"
    """The library that runs the target model during a dump."""
    topk: Count = 64
    """The number of the target model's likeliest tokens that a dump stores for each position."""
    max_docs: Count | None = None
    max_positions_per_doc: Count = 1600
    min_completion_tokens: Count | None = None
    """A dump leaves out documents with a shorter completion. For chat records the default is 8."""
    self_written: bool = False
    """If True, the target model writes the completions itself, and does not read the given ones."""
    shard_positions: Count = 200_000
    """The number of positions after which a dump starts a new shard."""
    minutes: Amount = 10
    """The time to train the head for, unless `steps` is set."""
    steps: Count | None = None
    depth: Annotated[int, Field(ge=1, le=8)] = 3
    """The number of tokens ahead that the head is trained to draft."""
    kl_weight: Annotated[float, Field(ge=0)] = 1.0
    """The weight in the loss of the KL divergence from the target model's likeliest tokens."""
    state_weight: Annotated[float, Field(ge=0)] = 16.0
    """The weight in the loss of the squared error against the target model's next state."""
    vocabulary_size: Annotated[int, Field(ge=32)] = 16_384
    """The most tokens among which the head chooses."""
    learning_rate: Amount = 5e-3
    batch_positions: Count = 2048


class Sampling(Section):
    temperature: Annotated[float, Field(ge=0)] = 0.0
    """A temperature of 0 means greedy decoding."""
    top_p: Annotated[float, Field(gt=0, le=1)] = 1.0
    top_k: Annotated[int, Field(ge=0)] = 0
    """Only this many of the likeliest tokens are sampled from. 0 means all."""
    repetition_penalty: Amount = 1.0
    seed: Annotated[int, Field(ge=0, lt=2**63)] | None = None


GREEDY = Sampling()


class SampleSettings(Sampling):
    temperature: Annotated[float, Field(ge=0)] = 0.8
    top_p: Annotated[float, Field(gt=0, le=1)] = 0.95
    max_new_tokens: Count = 256
    mode: Literal["chat", "base"] = "chat"
    """With `chat` the prompt is a message to answer, and with `base` it is a text to continue."""
    prompt_format: ChatStyle | None = None
    """The way in which a conversation is laid out."""
    system: str | None = None
    """The system message of a conversation."""
    think: bool | None = None
    """This turns a model's thinking on or off. None leaves it to the chat template."""


class ServeSettings(Section):
    host: Annotated[str, Field(min_length=1)] = "127.0.0.1"
    port: Annotated[int, Field(ge=0, le=65535)] = 8012
    allow_hosts: Strings = ()
    """The further names that a request's Host header may give."""
    allow_origins: Strings = ()
    """The origins of editors that may send requests, such as `vscode-webview://*`. A web page's is never allowed."""
    threshold: Share | None = None
    """The least confidence at which a suggestion is shown. By default it is the run's own."""
    queue: Count = 16
    """The number of requests that may wait. Any more are refused at once."""
    read_ahead: bool = True
    """If True, the server uses the time between keys to read the prompt that the next line will probably have."""
    refresh_when_idle: bool = False
    """If True, the daemon refreshes an editor's run after new commits, on mains power and while nobody types."""
    count_usage: bool = True
    """If True, the server counts the suggestions that are shown and accepted."""

    @field_validator("allow_origins")
    @classmethod
    def _are_editor_origins(cls, origins: tuple[str, ...]) -> tuple[str, ...]:
        patterns = tuple(origin.lower().removesuffix("/") for origin in origins)
        for pattern in patterns:
            if not re.fullmatch(r"(?!(https?|file):)[a-z][a-z0-9+.-]*://[a-z0-9*_.:+-]+", pattern):
                raise ValueError(f"{pattern} is no editor's own origin, as vscode-webview://* is")
        return patterns


@dataclass(frozen=True)
class Runtime:
    """These settings say where and how to compute. They stand at the top level of the settings."""

    device: str = "auto"
    dtype: Precision = "auto"
    devices: int = 1
    strategy: Strategy = "auto"
    cache_megabytes: int = CACHE_MEGABYTES
    seed: int = 0
    attention: Attention = "auto"
