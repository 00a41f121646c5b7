"""The conversation of `repotune sample`: one prompt after another, with the history of a chat."""

from collections.abc import Iterator

from repotune.core.config.sections import SampleSettings
from repotune.core.corpus.text import normalize
from repotune.core.engine.engine import Engine
from repotune.core.engine.writer import TextWriter
from repotune.core.prompt.builder import Prompt
from repotune.core.prompt.chat import THINK, ChatFormat, Message, text_prompt


class Conversation:
    def __init__(self, engine: Engine, settings: SampleSettings) -> None:
        self._engine = engine
        self._settings = settings
        self._chat: ChatFormat | None = None
        if settings.mode == "chat":
            self._chat = ChatFormat(engine.tokenizer, settings.prompt_format, settings.think)
        self.history: list[Message] = []

    def reply(self, text: str) -> Iterator[str]:
        """Yield the answer piece by piece. A turn enters the history only once it has been answered in full."""
        text = normalize(text)
        chat = self._chat
        stops = chat.stops if chat else ()
        writer = TextWriter(self._prompt(text), self._settings.max_new_tokens, self._settings, stops)
        shown = ""
        for generation in self._engine.stream(writer.request):
            answer = writer.answer(generation).text
            if chat:
                answer = chat.opening + answer.strip()
            yield answer[len(shown) :]
            shown = max(shown, answer, key=len)
        if chat:
            self.history += [Message("user", text), Message("assistant", shown)]

    def _prompt(self, text: str) -> Prompt:
        settings = self._settings
        if self._chat is None:
            return text_prompt(self._engine.tokenizer, f"{THINK}\n\n{text}" if settings.think else text)
        system = [Message("system", normalize(settings.system))] if settings.system else []
        room = prompt_room(self._engine, settings.max_new_tokens)
        return self._chat.prompt([*system, *self.history, Message("user", text)], room)


def prompt_room(engine: Engine, max_tokens: int) -> int:
    """Return the number of tokens that a prompt may take. The answer is promised half of the context at most."""
    return engine.context - min(max(1, max_tokens), engine.context // 2)
