"""The verdict on a model that stays on Tinker, through the service's sampler."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from itertools import takewhile
from typing import Any

import numpy as np

from repotune.app.scoring import framed
from repotune.core.engine.assembly import ROOM
from repotune.core.engine.completer import Completer
from repotune.core.engine.engine import Engine
from repotune.core.engine.generation import Endings, Generation, Request
from repotune.core.prompt.builder import Prompt, PromptBuilder
from repotune.core.prompt.tokenizer import Tokenizer
from repotune.core.runs.run import Run
from repotune.evaluate.eval_set import EvalSet
from repotune.evaluate.report import BASELINE, Report
from repotune.evaluate.scoring import MAX_TOKENS
from repotune.features.datasets.scorer import judge_replies
from repotune.features.tinker.service import TinkerService
from repotune.finetune.backends.local import Consent, service_name


class SamplerEngine(Engine):
    """What scoring asks of an engine, answered by a sampler that cannot be constrained or stopped midway."""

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
        asked = self._service.sdk.ModelInput.from_ints([*prompt.ids, *targets])
        return -sum(self._service.wait(self._sampler.compute_logprobs(asked))[len(prompt.ids) :])

    def _sample(self, ids: Sequence[int], tokens: int) -> Any:
        sdk = self._service.sdk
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
        for token in [*tokens, *[min(self._endings.answer)] * (answer.stop_reason == "stop")]:
            if generation.reason is None:
                generation.add(np.where(np.arange(tokenizer.size) == token, 0, -np.inf))
        generation.reason = generation.reason or "length"
        return generation


def judge_remotely(run: Run, eval_set: EvalSet | None, consent: Consent) -> Report:
    settings, layout, tokenizer = run.record.settings, run.plan.layout, Tokenizer.load(run.adapter)
    layout = replace(layout, limit=min(layout.limit, layout.context_tokens + ROOM))
    with closing(TinkerService(settings.tinker)) as service:
        holes, longest = sum(map(len, eval_set.clusters)) if eval_set else 0, layout.context_tokens + MAX_TOKENS
        most = f"at most {3 * 3 * holes * longest:,} tokens" if eval_set else "its held-out conversations"
        consent(f"The verdict sends held-out code to Tinker's sampler ({service.address}), which bills {most}.")
        tuned = SamplerEngine(service, tokenizer, layout.limit, model_path=run.record.sampler_path)
        base = SamplerEngine(service, tokenizer, layout.limit, base_model=service_name(settings, run.record.base))
        if eval_set is None:
            report = judge_replies(run, lambda: tuned, lambda: base)
        else:
            eval_set.score("tuned", Completer(tuned, PromptBuilder(tokenizer, layout, eval_set.retriever)))
            eval_set.score(BASELINE, Completer(base, PromptBuilder(tokenizer, layout, eval_set.retriever)))
            eval_set.score("base", Completer(base, PromptBuilder(tokenizer, layout)))
            report = eval_set.report()
    report["caveats"].append(
        f"The model was scored through Tinker's sampler, because {run.record.left_remote}. Left out are the merged "
        f"model, the GGUF file, {'the draft head, ' * settings.draft.in_fit}the typing replay and the loss on "
        "unrelated code."
    )
    return framed(run, report, "Tinker's own precision", run.record.left_remote)
