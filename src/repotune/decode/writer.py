"""Free text, for chat and for plain prompts: it runs until an end token, a stop string or the limit."""

from collections.abc import Callable, Iterator, Sequence

from repotune.config.settings import Sampling
from repotune.decode.completer import Completion
from repotune.decode.engine import Engine
from repotune.decode.generation import Request, never
from repotune.prompt.builder import Prompt


def write(
    engine: Engine,
    prompt: Prompt,
    max_tokens: int,
    sampling: Sampling,
    stops: Sequence[str] = (),
    cancelled: Callable[[], bool] = never,
) -> Iterator[Completion]:
    """The text as it grows. Whatever could still turn into a stop string is held back."""
    stops = [stop for stop in stops if stop]

    def stop_at(text: str) -> int | None:
        return min((place for stop in stops if (place := text.find(stop)) >= 0), default=None)

    request = Request(prompt, max_tokens, sampling, lambda written: stop_at(written.text) is not None, cancelled)
    for generation in engine.stream(request):
        text = generation.text[: stop_at(generation.text)]
        if generation.reason is None:
            held = (
                size for stop in stops for size in range(min(len(stop), len(text) + 1)) if text.endswith(stop[:size])
            )
            text = text[: len(text) - max(held, default=0)]
        yield Completion(text, generation.probability(len(text)), generation.reason or "stop", usage=generation.usage)
