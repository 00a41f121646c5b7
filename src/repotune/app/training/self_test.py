"""`doctor --check`: a whole `fit` of a tiny random model on the user's device, and again on the CPU in float32."""

import json
import logging
import sysconfig
import traceback
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import tokenizers
import torch

from repotune.app.checks import Check
from repotune.app.serving.loading import open_model
from repotune.app.training.fitting import fit
from repotune.core.config.settings import Settings
from repotune.core.engine.generation import Request
from repotune.core.progress import log
from repotune.core.prompt.builder import Prompt
from repotune.core.prompt.tokenizer import Tokenizer
from repotune.core.runs.generation import GENERATIONS
from repotune.evaluate.report import RunReport

_MODULES = ("bisect", "colorsys", "fnmatch", "glob", "heapq", "netrc", "queue", "sched", "shlex", "string", "textwrap")
_END = "<|endoftext|>"
_LOSS_TOLERANCE = 0.15  # of the fall in the loss
_LOGIT_TOLERANCE = 0.05
_MOST_REGRET = 0.3  # in logits
_LEAST_AGREEMENT = 0.8


def self_test(settings: Settings) -> Iterator[Check]:
    """Run the checks. They download nothing, and read none of the user's code."""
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
        own = self._report("own").training
        start = own.validations[0][1]
        ours = own.validations[-1][1]
        theirs = self._report("reference").training.validations[-1][1]
        passed = ours < start and abs(ours - theirs) < _LOSS_TOLERANCE * (start - theirs)
        return passed, (
            f"on {own.device} the loss went from {start:.3f} to {ours:.3f}, and on the CPU in float32 to {theirs:.3f}"
        )

    def decoding(self) -> tuple[bool, str]:
        """The device writes step by step, with its cache and drafts. The CPU reads the same text in one pass."""
        self._report("reference")
        tuned = self._folder / "reference" / GENERATIONS / "1" / "model"
        own = open_model(tuned, self._settings("own")).completer.engine
        reference = open_model(tuned, self._settings("reference")).completer.engine
        text = next((self._folder / "code").iterdir()).read_text(encoding="utf-8")
        ids = own.tokenizer.encode(text)[:300]
        exact = reference.logits(ids, 200)
        error = float(np.linalg.norm(own.logits(ids, 200) - exact) / np.linalg.norm(exact))

        written = own.generate(Request(Prompt(tuple(ids)), 48)).tokens or [0]
        rows = reference.logits([*ids, *written[:-1]], len(written))
        regret = float((rows.max(1) - rows[range(len(written)), written]).max())
        return error < _LOGIT_TOLERANCE and regret < _MOST_REGRET, (
            f"in {own.model.decoder.precision} the logits differ by {error:.2%}, and {len(written)} tokens were "
            f"written, none over {regret:.3f} below the CPU's choice"
        )

    def export(self) -> tuple[bool, str]:
        export = self._report("own").export
        agreement = export.agreement or 0
        return (
            agreement > _LEAST_AGREEMENT,
            export.missing or f"the GGUF file picks the same token at {agreement:.1%} of positions",
        )

    def _fit(self, side: str) -> RunReport:
        fitted = fit([self._folder / "code"], self._settings(side))
        assert fitted is not None
        return RunReport.from_json(fitted.report)

    def _settings(self, side: str) -> Settings:
        device, dtype = self._runtimes[side]
        return Settings.model_validate(
            {
                "base": str(self._folder / "base"),
                "out": self._folder / side,
                "device": device,
                "dtype": dtype,
                "prompt": {"prefix_tokens": 160, "suffix_tokens": 64, "retrieved_tokens": 96},
                "train": {"steps": 24, "batch_tokens": 512, "learning_rate": 3e-3},
                "eval": {"holes": 4 if side == "own" else 1},  # no check reads the reference's scores
            }
        )


def _write_base(folder: Path, code: Path) -> None:
    """Write a random model with the architecture of the default base."""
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
