"""The exported file as llama-server and Ollama run it, which is with none of our help."""

from repotune.core.corpus.document import Hole
from repotune.core.engine.completer import Completer, Completion, Options
from repotune.core.engine.generation import Generation


class LlamaServerCompleter(Completer):
    """No half-typed token is healed, and all that is written until an end token is the answer."""

    heals = False

    def judge(self, generation: Generation, hole: Hole, options: Options) -> tuple[Completion, bool]:
        text = generation.text
        return Completion(
            text, generation.probability(len(text)), generation.reason or "stop", usage=generation.usage
        ), False
