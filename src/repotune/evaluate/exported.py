"""The exported file as llama-server and Ollama run it, which is with none of our help."""

from repotune.core.corpus.document import Hole
from repotune.core.engine.completer import Completer, Completion, Options
from repotune.core.engine.generation import Generation


class LlamaServerCompleter(Completer):
    """No half-typed token is healed, and nothing is trimmed. It stops where our command and Modelfile say."""

    heals = False

    def judge(self, generation: Generation, hole: Hole, options: Options) -> tuple[Completion, bool]:
        text = generation.text.partition("\n")[0] if self.builder.layout.exports_one_line else generation.text
        confidence, reason = generation.probability(len(text)), generation.reason or "stop"
        return Completion(text, confidence, reason, usage=generation.usage), text != generation.text
