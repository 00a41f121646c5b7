"""The sampler: one prompt after another, with the history of a chat."""

from collections.abc import Iterator

from repotune.core.config.sections import SampleSettings
from repotune.core.corpus.text import normalize
from repotune.core.engine.engine import Engine
from repotune.core.engine.writer import write
from repotune.core.prompt.chat import THINK, ChatFormat, Message, text_prompt


class Conversation:
    def __init__(self, engine: Engine, settings: SampleSettings) -> None:
        self._engine, self._settings = engine, settings
        chatting = settings.mode == "chat"
        self._format = ChatFormat(engine.tokenizer, settings.prompt_format, settings.think) if chatting else None
        self.history: list[Message] = []

    def reply(self, text: str) -> Iterator[str]:
        """The answer, piece by piece. A turn enters the history only once it has been answered in full."""
        engine, settings, chat, text = self._engine, self._settings, self._format, normalize(text)
        if chat is None:
            prompt = text_prompt(engine.tokenizer, f"{THINK}\n\n{text}" if settings.think else text)
        else:
            system = [Message("system", normalize(settings.system))] if settings.system else []
            room = answer_room(engine, settings.max_new_tokens)
            prompt = chat.prompt([*system, *self.history, Message("user", text)], room)
        shown = ""
        for completion in write(engine, prompt, settings.max_new_tokens, settings, chat.stops if chat else ()):
            answer = chat.opening + completion.text.strip() if chat else completion.text
            yield answer[len(shown) :]
            shown = max(shown, answer, key=len)
        if chat:
            self.history += [Message("user", text), Message("assistant", shown)]


def answer_room(engine: Engine, max_tokens: int) -> int:
    """The tokens that a prompt may take. The answer is promised half of the context at most."""
    return engine.context - min(max(1, max_tokens), engine.context // 2)
