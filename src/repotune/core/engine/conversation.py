"""The sampler: one prompt after another, with the history of a chat."""

from collections.abc import Iterator
from pathlib import Path

from repotune.core.config.settings import SampleSettings, Settings
from repotune.core.corpus.text import normalize
from repotune.core.engine.drafting import Drafter
from repotune.core.engine.engine import DEFAULT_CONTEXT, Engine
from repotune.core.engine.lookup import LookupDrafter
from repotune.core.engine.writer import write
from repotune.core.model.checkpoint import load_checkpoint
from repotune.core.model.device import choose_device
from repotune.core.model.loading import load_model
from repotune.core.prompt.chat import THINK, ChatFormat, Message, text_prompt
from repotune.core.runs.opening import chat_style, drafter_for, model_folder
from repotune.errors import ConfigError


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


def open_conversation(
    name: str | None, checkpoint: Path | None, config: Path | None, tokenizer_name: str | None, settings: Settings
) -> Conversation:
    device, sample = choose_device(settings.device), settings.sample
    if checkpoint and not name:
        model = load_checkpoint(checkpoint, config, tokenizer_name, device, settings.dtype)
        drafter: Drafter = LookupDrafter()
    elif name and not checkpoint and not tokenizer_name:
        folder, run = model_folder(name)
        model, sample = (
            load_model(folder, device, settings.dtype),
            sample.model_copy(update={"prompt_format": chat_style(run, settings)}),
        )
        drafter = drafter_for(name, folder, model, LookupDrafter(), settings)
    else:
        raise ConfigError("Name either a MODEL, or a --checkpoint with its --config and --tokenizer.")
    context = max(DEFAULT_CONTEXT, 2 * settings.sample.max_new_tokens)
    return Conversation(Engine(model, drafter, context, settings.cache_megabytes), sample)
