"""Free text, for chat and for plain prompts: it runs until an end token, a stop string or the limit."""

from collections.abc import Callable, Iterator, Sequence

from repotune.core.config.sections import Sampling
from repotune.core.engine.completer import Completion
from repotune.core.engine.engine import Engine
from repotune.core.engine.generation import Request, never
from repotune.core.engine.postprocess import first_stop
from repotune.core.prompt.builder import Prompt


def write(
    engine: Engine,
    prompt: Prompt,
    max_tokens: int,
    sampling: Sampling,
    stops: Sequence[str] = (),
    cancelled: Callable[[], bool] = never,
) -> Iterator[Completion]:
    """The text as it grows. Whatever could still turn into a stop string is held back."""
    request = Request(
        prompt, max_tokens, sampling, lambda so_far: first_stop(so_far.text, stops) is not None, cancelled
    )
    for generation in engine.stream(request):
        text = generation.text[: first_stop(generation.text, stops)]
        if generation.reason is None:
            held = (
                size for stop in stops for size in range(min(len(stop), len(text) + 1)) if text.endswith(stop[:size])
            )
            text = text[: len(text) - max(held, default=0)]
        yield Completion(text, generation.probability(len(text)), generation.reason or "stop", usage=generation.usage)
