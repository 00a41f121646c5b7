"""Steps computed by Tinker, and the adapter brought back from it."""

import json
import re
import uuid
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.torch import save_file

from repotune.core import storage
from repotune.core.config.sections import TrainSettings
from repotune.core.model.tensors import read_checkpoint
from repotune.core.prompt.tokenizer import Tokenizer
from repotune.core.train.devices import Devices
from repotune.core.train.loop import Step
from repotune.core.train.trainer import BETAS, EPSILON
from repotune.errors import TrainingError
from repotune.features.tinker.service import TinkerService
from repotune.finetune.packing import Pack

_CONFIG = "adapter_config.json"
_WEIGHTS = "adapter_model.safetensors"
_DOWNLOAD_TIMEOUT_SECONDS = 120


def billed_tokens(packs: Sequence[Pack]) -> int:
    """Return the number of tokens that Tinker reads. It reads each example whole, whatever two of them share."""
    return sum(len(example.ids) - 1 for pack in packs for example in pack.examples)


class TinkerTrainer:
    def __init__(self, service: TinkerService, base: str, train: TrainSettings, seed: int, devices: Devices) -> None:
        self.devices = devices
        self._service = service
        self._base = base
        self._train = train
        self._seed = seed
        self._open_client: Any = None
        self._state_path: str | None = None  # of the saved state that the client is in, if it is in one

    @property
    def _client(self) -> Any:
        if self._open_client is None:
            with self._service.failures():
                creation = self._service.session.create_lora_training_client(
                    self._base, self._train.rank, self._seed, train_unembed=self._train.train_head
                )
                self._open_client = self._service.wait(creation)
        return self._open_client

    def step(self, pieces: Sequence[Pack], rate: float, meanwhile: Callable[[], object] = lambda: None) -> Step:
        data, weights = self._data(pieces)
        self._state_path = None
        adam = self._service.sdk.AdamParams(
            learning_rate=rate,
            grad_clip_norm=self._train.clip,
            beta1=BETAS[0],
            beta2=BETAS[1],
            eps=EPSILON,
            weight_decay=self._train.weight_decay,
        )
        # Submitted together, both fall into one of the service's clock cycles.
        backward = self._client.forward_backward(data, "cross_entropy")
        update = self._client.optim_step(adam)
        meanwhile()
        loss = _mean_loss(self._service.wait(backward), weights)
        self._service.wait(update)
        return Step(loss, None)

    def evaluate(self, pieces: Sequence[Pack]) -> float:
        data, weights = self._data(pieces)
        return _mean_loss(self._service.wait(self._client.forward(data, "cross_entropy")), weights)

    def forget(self) -> None:
        self._open_client = None

    def state(self) -> dict[str, Any]:
        saving = self._client.save_state(f"state-{uuid.uuid4().hex[:12]}", self._service.keep_seconds)
        self._state_path = self._service.wait(saving).path
        return {"tinker": self._state_path}

    def restore(self, state: dict[str, Any]) -> None:
        path = state["tinker"]
        if path == self._state_path:
            return
        try:
            with self._service.failures():
                resumed = self._service.session.create_training_client_from_state_with_optimizer(path)
                self._open_client = self._service.wait(resumed)
                self._state_path = path
        except TrainingError as error:
            raise TrainingError(f"{error} If {path} has expired, add --fresh to start again.") from error

    def save_for_sampler(self, name: str, lasting: bool) -> str:
        seconds = None if lasting else self._service.keep_seconds
        return str(self._service.wait(self._client.save_weights_for_sampler(name, seconds)).path)

    def download(self, name: str, folder: Path, tokenizer: Tokenizer, base_name: str) -> None:
        seconds = self._service.keep_seconds
        path = self._service.wait(self._client.save_weights_external(name, seconds)).path
        links = self._service.wait(self._service.rest.get_external_weights_urls(path)).urls
        # The service names the files, so only the two that are expected are ever written.
        links = {file.rpartition("/")[2]: link for file, link in links.items()}
        if not links.keys() >= {_CONFIG, _WEIGHTS}:
            raise TrainingError(f"{path} holds {', '.join(links)}, and no PEFT adapter. Fetch it with Tinker's CLI.")
        with self._service.failures(), storage.atomic(folder) as scratch:
            scratch.mkdir()
            for file in (_CONFIG, _WEIGHTS):
                _download_file(links[file], scratch / file)
            _rename_for_peft(scratch, base_name)
            tokenizer.save(scratch)

    def _data(self, pieces: Sequence[Pack]) -> tuple[list[Any], list[np.ndarray]]:
        """Return the examples in the SDK's form, and the weights of each one's targets."""
        examples = [example for pack in pieces for example in pack.examples]
        # Tinker adds up weighted losses, so the weights are scaled to give the mean.
        total_weight = np.float32(sum(pack.weight for pack in pieces))
        weights = [np.array(example.weights[1:], np.float32) / total_weight for example in examples]
        data = [self._datum(example.ids, scaled) for example, scaled in zip(examples, weights, strict=True)]
        return data, weights

    def _datum(self, ids: Sequence[int], weights: np.ndarray) -> Any:
        sdk = self._service.sdk
        return sdk.Datum(
            model_input=sdk.ModelInput.from_ints(list(ids[:-1])),
            loss_fn_inputs={
                "target_tokens": sdk.TensorData.from_numpy(np.array(ids[1:], np.int64)),
                "weights": sdk.TensorData.from_numpy(weights),
            },
        )


def _mean_loss(result: Any, weights_by_example: list[np.ndarray]) -> float:
    losses = []
    for output, weights in zip(result.loss_fn_outputs, weights_by_example, strict=True):
        is_learned = weights > 0
        losses.append(-float(output["logprobs"].to_numpy()[is_learned] @ weights[is_learned]))
    return sum(losses)


def _download_file(link: str, file: Path) -> None:
    import httpx

    with httpx.stream("GET", link, follow_redirects=True, timeout=_DOWNLOAD_TIMEOUT_SECONDS) as reply:
        if reply.is_error:  # httpx's own message would print the signed link
            raise OSError(f"the download was answered with {reply.status_code}")
        with file.open("wb") as handle:
            handle.writelines(reply.iter_bytes())


def _rename_for_peft(folder: Path, base_name: str) -> None:
    """Rewrite a downloaded adapter so that PEFT loads it.

    Tinker has its own name for the head, and its config may name more layers than it has weights for.
    """
    weights = {}
    for name, tensor in read_checkpoint(folder / _WEIGHTS).items():
        name = re.sub(r"^(model\.)?unembed_tokens", "lm_head", name.removeprefix("base_model.model."))
        weights[f"base_model.model.{name}"] = tensor
    targets = sorted({name.partition(".lora_")[0].rpartition(".")[2] for name in weights})
    config = json.loads((folder / _CONFIG).read_bytes())
    config |= {"target_modules": targets, "base_model_name_or_path": base_name, "task_type": "CAUSAL_LM"}
    storage.write_text(folder / _CONFIG, json.dumps(config, indent=1))
    with storage.atomic(folder / _WEIGHTS) as scratch:
        save_file(weights, scratch)
