"""This module asks a model that stays on Tinker, through the service's sampler."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any

from repotune.core.engine.assembly import ROOM
from repotune.core.engine.completer import BatchCompleter
from repotune.core.engine.endings import Endings
from repotune.core.engine.generation import Generation, Request
from repotune.core.prompt.builder import Prompt, PromptBuilder
from repotune.core.prompt.context.codebase import Codebase
from repotune.core.prompt.reading import WHOLE
from repotune.core.prompt.tokenizer import Tokenizer
from repotune.core.runs.generation import RunGeneration
from repotune.evaluate.systems import ModelName
from repotune.features.tinker.service import TinkerService


class HostedSampler:
    """This `TextGenerator` cannot be constrained or stopped midway."""

    batch_size = 32
    reading = WHOLE

    def __init__(self, service: TinkerService, tokenizer: Tokenizer, context: int, **weights: str | None) -> None:
        self.tokenizer = tokenizer
        self.context = context
        self._service = service
        self._endings = Endings(tokenizer)
        with service.failures():
            self._sampler = service.wait(service.session.create_sampling_client(**weights))

    def generate_batch(self, requests: Sequence[Request]) -> list[Generation]:
        pending = [self._sample(request.prompt.ids, request.max_tokens) for request in requests]
        return [self._generation(request, future) for request, future in zip(requests, pending, strict=True)]

    def nll(self, prompt: Prompt, text: str) -> float:
        room_tokens = self.context - 1  # the service samples one token to give the likelihoods
        targets = prompt.answer_ids(self.tokenizer, text)[: room_tokens - 1]
        most_prompt_tokens = room_tokens - len(targets)
        prompt_ids = prompt.ids[-most_prompt_tokens:]
        model_input = self._service.sdk.ModelInput.from_ints([*prompt_ids, *targets])
        log_probabilities = self._service.wait(self._sampler.compute_logprobs(model_input))
        return -sum(log_probabilities[len(prompt_ids) :])

    def _sample(self, ids: Sequence[int], max_tokens: int) -> Any:
        """Start a request, and return the future of its answer."""
        sdk = self._service.sdk
        most_prompt_tokens = self.context - 1
        ids = ids[-most_prompt_tokens:]  # a half-typed token that is given back takes room too
        max_tokens = min(max_tokens, self.context - len(ids))
        params = sdk.SamplingParams(max_tokens=max_tokens, temperature=0, stop=sorted(self._endings.answer))
        return self._sampler.sample(sdk.ModelInput.from_ints(list(ids)), 1, params)

    def _generation(self, request: Request, future: Any) -> Generation:
        """Wait for an answer. If it does not start with the half-typed token, ask again with that in the prompt."""
        tokenizer = self.tokenizer
        typed = request.prompt.typed
        answer = self._service.wait(future).sequences[0]
        if tokenizer.to_bytes(answer.tokens).startswith(typed):
            num_repeated_bytes = len(typed)
        else:
            ids = [*request.prompt.ids, *tokenizer.encode(typed.decode("utf-8", "ignore"))]
            answer = self._service.wait(self._sample(ids, request.max_tokens)).sequences[0]
            num_repeated_bytes = 0
        before_end = takewhile(lambda token: token not in self._endings.answer, answer.tokens)
        new_bytes = tokenizer.to_bytes(before_end)[num_repeated_bytes:]
        tokens = tokenizer.encode(new_bytes.decode("utf-8", "replace"))

        healed_request = replace(request, prompt=replace(request.prompt, typed=b""))
        generation = Generation(healed_request, tokenizer, self._endings)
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

    def __init__(self, service: TinkerService, generation: RunGeneration, base: str) -> None:
        layout = generation.plan.layout
        service_limit = service.context_of(base) or layout.limit
        limit = min(layout.limit, layout.context_tokens + ROOM, service_limit)
        self._layout = replace(layout, limit=limit, blend=False)
        self._tokenizer = Tokenizer.load(generation.adapter)
        self._samplers = {
            "tuned": HostedSampler(service, self._tokenizer, limit, model_path=generation.record.sampler_path),
            "base": HostedSampler(service, self._tokenizer, limit, base_model=base),
        }
        self.caveats: tuple[str, ...] = (
            f"The model was scored through Tinker's sampler, because {generation.record.left_remote}. Left out are "
            "the merged model, the GGUF file, any draft head, the typing replay and the loss on unrelated code.",
        )

    def generator(self, model: ModelName) -> HostedSampler:
        return self._samplers[model]

    def completer(self, model: ModelName, codebase: Codebase | None) -> BatchCompleter:
        return BatchCompleter(self._samplers[model], PromptBuilder(self._tokenizer, self._layout, codebase))
