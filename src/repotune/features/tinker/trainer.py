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
from repotune.core.model.weights import read_checkpoint
from repotune.core.prompt.tokenizer import Tokenizer
from repotune.core.train.devices import Devices
from repotune.core.train.loop import Step
from repotune.core.train.trainer import BETAS, EPSILON
from repotune.errors import TrainingError
from repotune.features.tinker.service import TinkerService
from repotune.finetune.packing import Pack

_CONFIG, _WEIGHTS = "adapter_config.json", "adapter_model.safetensors"


def billed_tokens(packs: Sequence[Pack]) -> int:
    """Tinker reads each example whole, whatever it shares with another."""
    return sum(len(example.ids) - 1 for pack in packs for example in pack.examples)


class TinkerTrainer:
    def __init__(self, service: TinkerService, base: str, train: TrainSettings, seed: int, devices: Devices) -> None:
        self._service, self._base, self._train, self._seed, self.devices = service, base, train, seed, devices
        self._made: Any = None
        self._saved: str | None = None  # the path of the state that the client is in

    @property
    def _client(self) -> Any:
        if self._made is None:
            train, seed = self._train, self._seed
            with self._service.failures():
                create = self._service.session.create_lora_training_client
                self._made = self._service.wait(create(self._base, train.rank, seed, train_unembed=train.train_head))
        return self._made

    def step(self, pieces: Sequence[Pack], rate: float, meanwhile: Callable[[], object] = lambda: None) -> Step:
        train, (data, weights), self._saved = self._train, self._data(pieces), None
        adam = {"beta1": BETAS[0], "beta2": BETAS[1], "eps": EPSILON, "weight_decay": train.weight_decay}
        params = self._service.sdk.AdamParams(learning_rate=rate, grad_clip_norm=train.clip, **adam)
        # Submitted together, both fall into one of the service's clock cycles.
        backward, update = self._client.forward_backward(data, "cross_entropy"), self._client.optim_step(params)
        meanwhile()
        loss = _mean_loss(self._service.wait(backward), weights)
        self._service.wait(update)
        return Step(loss, None)

    def evaluate(self, pieces: Sequence[Pack]) -> float:
        data, weights = self._data(pieces)
        return _mean_loss(self._service.wait(self._client.forward(data, "cross_entropy")), weights)

    def forget(self) -> None:
        self._made = None

    def state(self) -> dict[str, Any]:
        seconds = self._service.keep_seconds
        self._saved = self._service.wait(self._client.save_state(f"state-{uuid.uuid4().hex[:12]}", seconds)).path
        return {"tinker": self._saved}

    def restore(self, state: dict[str, Any]) -> None:
        if (path := state["tinker"]) == self._saved:
            return
        try:
            with self._service.failures():
                resumed = self._service.session.create_training_client_from_state_with_optimizer(path)
                self._made, self._saved = self._service.wait(resumed), path
        except TrainingError as error:
            raise TrainingError(f"{error} If {path} has expired, add --fresh to start again.") from error

    def save_for_sampler(self, name: str, lasting: bool) -> str:
        seconds = None if lasting else self._service.keep_seconds
        return str(self._service.wait(self._client.save_weights_for_sampler(name, seconds)).path)

    def download(self, name: str, folder: Path, tokenizer: Tokenizer, base_name: str) -> None:
        import httpx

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
                with httpx.stream("GET", links[file], follow_redirects=True, timeout=120) as reply:
                    if reply.is_error:  # httpx's own message would print the signed link
                        raise OSError(f"the download was answered with {reply.status_code}")
                    with (scratch / file).open("wb") as handle:
                        handle.writelines(reply.iter_bytes())
            _rename_for_peft(scratch, base_name)
            tokenizer.save(scratch)

    def _data(self, pieces: Sequence[Pack]) -> tuple[list[Any], list[np.ndarray]]:
        """Tinker adds up weighted losses, so the weights are scaled to give the mean."""
        sdk, examples = self._service.sdk, [example for pack in pieces for example in pack.examples]
        total = sum(pack.weight for pack in pieces)
        weights = [np.array(example.weights[1:], np.float32) / np.float32(total) for example in examples]
        data = [
            sdk.Datum(
                model_input=sdk.ModelInput.from_ints(list(example.ids[:-1])),
                loss_fn_inputs={
                    "target_tokens": sdk.TensorData.from_numpy(np.array(example.ids[1:], np.int64)),
                    "weights": sdk.TensorData.from_numpy(own),
                },
            )
            for example, own in zip(examples, weights, strict=True)
        ]
        return data, weights


def _mean_loss(result: Any, weights: list[np.ndarray]) -> float:
    pairs = zip(result.loss_fn_outputs, weights, strict=True)
    return -sum(float(output["logprobs"].to_numpy()[own > 0] @ own[own > 0]) for output, own in pairs)


def _rename_for_peft(folder: Path, base_name: str) -> None:
    """Tinker has its own name for the head, and its config may name more layers than it has weights for."""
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
