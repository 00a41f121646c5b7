"""The schema of `params.yaml`, which `tokenize` and `pretrain` share."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import ByteSize, Field, model_validator

from repotune.core.config.reading import read_settings, read_shipped
from repotune.core.config.sections import Amount, Count, Optimizer, Section, Share, Strategy, Strings
from repotune.errors import ConfigError

PRESETS = ("tiny", "small", "medium")
SPECIAL_ROLES = ("bos", "eos", "pad", "cursor", "edit_start", "edit_end", "unk")
"""The roles of the special tokens, in the order of their ids, which follow the merges."""

Quantity = Annotated[ByteSize, Field(ge=0)]
"""A number, or one with a unit: `100MB`, `256M`."""
Natural = Annotated[int, Field(ge=0)]
Name = Annotated[str, Field(min_length=1)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
CompileMode = Literal["default", "reduce-overhead", "max-autotune", "max-autotune-no-cudagraphs"]


class TokenizeParams(Section):
    dataset_path: Strings = ()
    glob_pattern: Strings = ("*",)
    text_column: Name | None = None
    seed: Seed = 42
    max_unique_words: Natural = 0
    vocab_size: Annotated[int, Field(gt=256 + len(SPECIAL_ROLES), le=1_000_000)] = 32_763
    pattern: Name | None = None
    bos_token: Name = "<|startoftext|>"
    eos_token: Name = "<|endoftext|>"
    pad_token: Name = "<|pad|>"
    cursor_token: Name = "<|cursor|>"
    edit_start_token: Name = "<|edit_start|>"
    edit_end_token: Name = "<|edit_end|>"
    unk_token: Name = "<|unk|>"
    max_train_size: Quantity = ByteSize(10**9)
    chunk_size: Annotated[ByteSize, Field(gt=0)] = ByteSize(256 * 10**6)
    dataset_dir: Path = Path("out/tokenize/chunks")
    tok_file: Path = Path("out/tokenize/tokenizer.json")
    compare_with: Name | None = None

    @property
    def specials(self) -> dict[str, str]:
        """The spelling of each special token, by its role."""
        return {role: getattr(self, f"{role}_token") for role in SPECIAL_ROLES}

    @model_validator(mode="after")
    def _specials_differ(self) -> Self:
        spellings = list(self.specials.values())
        for spelling in spellings:
            if spellings.count(spelling) > 1:
                raise ValueError(f"{spelling} is given for two special tokens; spell each differently")
        return self


class DataParams(Section):
    split_ratio: Annotated[float, Field(gt=0, lt=1)] = 0.99
    seq_length: Annotated[int, Field(ge=8)] = 512
    max_tokens: Quantity = ByteSize(0)
    max_validation_tokens: Annotated[ByteSize, Field(gt=0)] = ByteSize(250_000)
    fim_rate: Share = 0.5
    edit_rate: Share = 0.0
    num_workers: Natural = 0
    dataset_dir: Path | None = None
    bos_token_id: Natural | None = None
    eos_token_id: Natural | None = None
    pad_token_id: Natural | None = None
    cursor_token_id: Natural | None = None
    edit_start_token_id: Natural | None = None
    edit_end_token_id: Natural | None = None
    unk_token_id: Natural | None = None


class ModelParams(Section):
    hidden_size: Count = 512
    num_hidden_layers: Count = 8
    num_attention_heads: Count = 8
    num_key_value_heads: Count | None = None
    head_dim: Count | None = None
    intermediate_size: Count | None = None
    max_position_embeddings: Count | None = None
    rope_theta: Amount = 10_000.0
    attention_dropout: Annotated[float, Field(ge=0, lt=1)] = 0.0
    rms_norm_eps: Amount = 1e-6
    use_sliding_window: bool = False
    sliding_window: Count = 4096
    tie_word_embeddings: bool = True

    @property
    def head_size(self) -> int:
        return self.head_dim or self.hidden_size // self.num_attention_heads

    @model_validator(mode="after")
    def _heads_fit(self) -> Self:
        heads = self.num_attention_heads
        if not self.head_dim and self.hidden_size % heads:
            raise ValueError(f"{heads} heads do not divide a hidden_size of {self.hidden_size}; set head_dim")
        if heads % (self.num_key_value_heads or heads):
            raise ValueError(f"num_key_value_heads must divide the {heads} attention heads")
        if self.head_size % 2:
            raise ValueError(f"the head size is {self.head_size}, and rotary positions need an even one; set head_dim")
        return self


class TrainingParams(Section):
    prefix: Annotated[str, Field(pattern=r"^\w[\w.-]*$")] = "qwen3"
    batch_size: Count = 16
    epochs: Amount = 1
    max_steps: Count | None = None
    minutes: Amount | None = None
    optimizer: Optimizer = "adamw"
    lr: Amount = 1e-3
    weight_decay: Annotated[float, Field(ge=0)] = 0.1
    grad_clip: Annotated[float, Field(ge=0)] = 1.0
    gradient_accumulation_steps: Count = 1
    use_amp: bool = True
    compile_mode: CompileMode | None = None
    device: str = "auto"
    devices: Count = 1
    strategy: Strategy = "auto"
    seed: Seed = 42
    warmup_steps: Natural = 100
    scheduler_t_max_steps: Count | None = None
    log_every_n_steps: Count | None = None
    val_every_n_steps: Count | None = None
    save_dir: Path = Path("out/train/checkpoints")
    log_dir: Path = Path("out/train/logs")
    trackers: tuple[Literal["mlflow", "wandb"], ...] = ()


class Params(Section):
    tokenize: TokenizeParams = TokenizeParams()
    data: DataParams = DataParams()
    model: ModelParams = ModelParams()
    training: TrainingParams = TrainingParams()

    @property
    def shards(self) -> Path:
        """The folder that pretraining reads."""
        return self.data.dataset_dir or self.tokenize.dataset_dir

    @model_validator(mode="after")
    def _sequences_fit(self) -> Self:
        limit = self.model.max_position_embeddings
        if limit and self.data.seq_length > limit:
            raise ValueError(
                f"data.seq_length is {self.data.seq_length}, over the {limit} of model.max_position_embeddings; "
                "lower the one or raise the other"
            )
        return self


def read_params(preset: str | None, file: Path | None, flags: Mapping[str, Any]) -> Params:
    """Return the params of a preset, overridden by those of the file, and then by the flags."""
    if preset is None and file is None:
        raise ConfigError(f"Name a config with -c params.yaml, or a --preset: {', '.join(PRESETS)}.")
    preset_values = read_shipped(Params, Path(__file__).with_name("presets"), preset)
    return read_settings(Params, file, flags, preset_values)
