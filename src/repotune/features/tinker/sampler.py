"""A model that stays on Tinker, asked through the service's sampler."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import takewhile
from typing import Any

from repotune.core.engine.assembly import ROOM
from repotune.core.engine.completer import BatchCompleter
from repotune.core.engine.endings import Endings
from repotune.core.engine.generation import Generation, Request
from repotune.core.prompt.builder import Prompt, PromptBuilder
from repotune.core.prompt.context.codebase import Codebase
from repotune.core.prompt.tokenizer import Tokenizer
from repotune.core.runs.run import Run
from repotune.evaluate.systems import ModelName
from repotune.features.tinker.service import TinkerService


class HostedSampler:
    """A `TextGenerator` that cannot be constrained or stopped midway."""

    batch_size = 32

    def __init__(self, service: TinkerService, tokenizer: Tokenizer, context: int, **weights: str | None) -> None:
        self._service, self.tokenizer, self.context, self._endings = service, tokenizer, context, Endings(tokenizer)
        with service.failures():
            self._sampler = service.wait(service.session.create_sampling_client(**weights))

    def generate_batch(self, requests: Sequence[Request]) -> list[Generation]:
        pending = [self._sample(request.prompt.ids, request.max_tokens) for request in requests]
        return [self._generation(request, future) for request, future in zip(requests, pending, strict=True)]

    def nll(self, prompt: Prompt, text: str) -> float:
        targets = prompt.answer_ids(self.tokenizer, text)
        room = self.context - 1  # the service samples one token to give the likelihoods
        targets = targets[: room - 1]
        before = prompt.ids[len(targets) - room :]
        asked = self._service.sdk.ModelInput.from_ints([*before, *targets])
        return -sum(self._service.wait(self._sampler.compute_logprobs(asked))[len(before) :])

    def _sample(self, ids: Sequence[int], tokens: int) -> Any:
        sdk = self._service.sdk
        ids = ids[1 - self.context :]  # a half-typed token that is given back takes room too
        tokens = min(tokens, self.context - len(ids))
        params = sdk.SamplingParams(max_tokens=tokens, temperature=0, stop=sorted(self._endings.answer))
        return self._sampler.sample(sdk.ModelInput.from_ints(list(ids)), 1, params)

    def _generation(self, request: Request, future: Any) -> Generation:
        """Healing is by trial: if the model does not write the half-typed token again, it is given it."""
        tokenizer, typed = self.tokenizer, request.prompt.typed
        answer = self._service.wait(future).sequences[0]
        if not tokenizer.to_bytes(answer.tokens).startswith(typed):
            ids, typed = [*request.prompt.ids, *tokenizer.encode(typed.decode("utf-8", "ignore"))], b""
            answer = self._service.wait(self._sample(ids, request.max_tokens)).sequences[0]
        written = tokenizer.to_bytes(takewhile(lambda token: token not in self._endings.answer, answer.tokens))
        tokens = tokenizer.encode(written[len(typed) :].decode("utf-8", "replace"))
        generation = Generation(replace(request, prompt=replace(request.prompt, typed=b"")), tokenizer, self._endings)
        if answer.stop_reason == "stop":
            tokens.append(min(self._endings.answer))
        for token in tokens:  # so that the request's own stop rules apply
            if generation.reason is None:
                generation.append(token, log_chance=0.0)
        generation.reason = generation.reason or "length"
        return generation


class HostedSystems:
    models: Sequence[ModelName] = ("tuned", "base")
    precision = "Tinker's own precision"

    def __init__(self, service: TinkerService, run: Run, base: str) -> None:
        layout, self._tokenizer = run.plan.layout, Tokenizer.load(run.adapter)
        limit = min(layout.limit, layout.context_tokens + ROOM, service.context_of(base) or layout.limit)
        self._layout = replace(layout, limit=limit, blend=False)
        sampler = partial(HostedSampler, service, self._tokenizer, self._layout.limit)
        self._samplers = {"tuned": sampler(model_path=run.record.sampler_path), "base": sampler(base_model=base)}
        self.caveats: tuple[str, ...] = (
            f"The model was scored through Tinker's sampler, because {run.record.left_remote}. Left out are the merged "
            "model, the GGUF file, any draft head, the typing replay and the loss on unrelated code.",
        )

    def generator(self, model: ModelName) -> HostedSampler:
        return self._samplers[model]

    def completer(self, model: ModelName, codebase: Codebase | None) -> BatchCompleter:
        return BatchCompleter(self._samplers[model], PromptBuilder(self._tokenizer, self._layout, codebase))
