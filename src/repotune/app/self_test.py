"""`doctor --check`: a whole `fit` of a tiny random model on the user's device, and again on the CPU in float32."""

import json
import logging
import sysconfig
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import tokenizers
import torch

from repotune.app.fitting import fit
from repotune.app.loading import open_model
from repotune.core.config.settings import Settings
from repotune.core.engine.generation import Request
from repotune.core.progress import log
from repotune.core.prompt.builder import Prompt
from repotune.core.prompt.tokenizer import Tokenizer
from repotune.evaluate.report import RunReport

_MODULES = ("bisect", "colorsys", "fnmatch", "glob", "heapq", "netrc", "queue", "sched", "shlex", "string", "textwrap")
_END = "<|endoftext|>"


@dataclass(frozen=True)
class Check:
    name: str
    passed: bool
    detail: str


def self_test(settings: Settings) -> Iterator[Check]:
    """It downloads nothing, and reads none of the user's code."""
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        with TemporaryDirectory() as scratch:
            trial = _Trial(Path(scratch), settings)
            for name, check in (("training", trial.training), ("decoding", trial.decoding), ("export", trial.export)):
                yield _guarded(name, check)
    finally:
        log.setLevel(level)


def _guarded(name: str, check: Callable[[], tuple[bool, str]]) -> Check:
    try:
        return Check(name, *check())
    except Exception as error:
        frames = (f"{Path(frame.filename).name}:{frame.lineno}" for frame in traceback.extract_tb(error.__traceback__))
        return Check(name, False, f"{type(error).__name__}: {error} (at {' > '.join([*frames][-6:])})")


class _Trial:
    def __init__(self, folder: Path, settings: Settings) -> None:
        self._folder = folder
        self._runtimes = {"own": (settings.device, settings.dtype), "reference": ("cpu", "float32")}
        self._report = cache(self._fit)
        (folder / "code").mkdir()
        for module in _MODULES:
            source = next(Path(sysconfig.get_path("stdlib")).glob(f"{module}.py"), None)
            if source:
                (folder / "code" / source.name).write_bytes(source.read_bytes())
        _write_base(folder / "base", folder / "code")

    def training(self) -> tuple[bool, str]:
        own, reference = (self._report(side).training for side in self._runtimes)
        (_, start), *_, (_, ours) = own.validations
        theirs = reference.validations[-1][1]
        said = (
            f"on {own.device} the loss went from {start:.3f} to {ours:.3f}, and on the CPU in float32 to {theirs:.3f}"
        )
        return ours < start and abs(ours - theirs) < 0.15 * (start - theirs), said

    def decoding(self) -> tuple[bool, str]:
        """The device writes step by step, with its cache and drafts. The CPU reads the same text in one pass."""
        self._report("reference")
        own, reference = (
            open_model(self._folder / "reference" / "model", self._settings(side)).completer.engine
            for side in self._runtimes
        )
        ids = own.tokenizer.encode(next((self._folder / "code").iterdir()).read_text(encoding="utf-8"))[:300]
        ours, theirs = own.logits(ids, 200), reference.logits(ids, 200)
        error = float(np.linalg.norm(ours - theirs) / np.linalg.norm(theirs))
        written = own.generate(Request(Prompt(tuple(ids)), 48)).tokens or [0]
        rows = reference.logits([*ids, *written[:-1]], len(written))
        regret = float((rows.max(1) - rows[range(len(written)), written]).max())
        said = f"in {own.model.decoder.precision} the logits differ by {error:.2%}, and {len(written)} tokens were "
        return error < 0.05 and regret < 0.3, said + f"written, none over {regret:.3f} below the CPU's choice"

    def export(self) -> tuple[bool, str]:
        export = self._report("own").export
        agreement = export.agreement or 0
        return agreement > 0.8, export.missing or f"the GGUF file picks the same token at {agreement:.1%} of positions"

    def _fit(self, side: str) -> RunReport:
        fitted = fit([self._folder / "code"], self._settings(side))
        assert fitted is not None
        return RunReport.from_json(fitted.report)

    def _settings(self, side: str) -> Settings:
        device, dtype = self._runtimes[side]
        return Settings.model_validate(
            {
                **{"base": str(self._folder / "base"), "out": self._folder / side, "device": device, "dtype": dtype},
                "prompt": {"prefix_tokens": 160, "suffix_tokens": 64, "retrieved_tokens": 96},
                "train": {"steps": 24, "batch_tokens": 512, "learning_rate": 3e-3},
                "eval": {"holes": 4},
            }
        )


def _write_base(folder: Path, code: Path) -> None:
    """With the architecture of the default base."""
    import transformers

    transformers.logging.disable_progress_bar()
    backend = tokenizers.ByteLevelBPETokenizer()
    backend.train([*map(str, sorted(code.iterdir()))], 640, special_tokens=[_END], show_progress=False)
    sizes = {"hidden_size": 128, "intermediate_size": 256, "num_attention_heads": 4, "num_key_value_heads": 2}
    torch.manual_seed(0)
    config = transformers.Qwen2Config(
        vocab_size=640, num_hidden_layers=2, eos_token_id=0, initializer_range=0.06, **sizes
    )
    transformers.Qwen2ForCausalLM(config).save_pretrained(folder)
    Tokenizer(json.loads(backend.to_str()), {"eos_token": _END}).save(folder)
