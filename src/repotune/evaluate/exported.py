"""A model as llama-server and Ollama run it, which is with none of our help."""

from repotune.core.corpus.document import Hole
from repotune.core.engine.completer import Completer, Completion, Options
from repotune.core.engine.generation import Generation


class LlamaServerCompleter(Completer):
    """No half-typed token is healed, and nothing is trimmed. An answer stops where our command and Modelfile say."""

    heals = False

    def __init__(self, plain: Completer, stops_at_line_end: bool) -> None:
        super().__init__(plain.engine, plain.builder)
        self._stops_at_line_end = stops_at_line_end

    def is_done(self, generation: Generation, hole: Hole, options: Options) -> bool:
        return self._stops_at_line_end and "\n" in generation.text

    def judge(self, generation: Generation, hole: Hole, options: Options) -> Completion:
        text = generation.text.partition("\n")[0] if self._stops_at_line_end else generation.text
        confidence = generation.probability(len(text))
        return Completion(text, confidence, generation.reason or "stop", usage=generation.usage)
