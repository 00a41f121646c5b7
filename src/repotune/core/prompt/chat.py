"""A conversation as token ids, in the tokenizer's own template or one of two plain formats."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jinja2

from repotune.core.config.sections import PromptFormat
from repotune.core.prompt.builder import Prompt
from repotune.core.prompt.tokenizer import Tokenizer
from repotune.errors import ConfigError, ModelError

THINK = "Reason step by step between <think> and </think>, then give your answer."
DIRECT = "Answer directly, without showing your reasoning."

_LABELS = ("System", "User", "Assistant")
_BREAK = "\ufdd0"  # a noncharacter, put inside a control token's spelling so that it passes as text


@dataclass(frozen=True)
class Message:
    role: str
    content: str


class ChatFormat:
    def __init__(self, tokenizer: Tokenizer, style: PromptFormat | None = None, think: bool | None = None) -> None:
        self._tokenizer, self._think = tokenizer, think
        self._template = chat_template(tokenizer)
        self.style = style or ("template" if self._template else "plain")
        if self.style == "template" and not self._template:
            raise ConfigError("This tokenizer has no chat template. Choose --prompt-format plain or sft.")
        if self.style == "sft" and not tokenizer.end_ids:
            raise ConfigError("The sft format needs an end token, and this tokenizer names none. Choose plain.")
        spellings = sorted(filter(None, map(tokenizer.spelling, tokenizer.control_ids)), key=len, reverse=True)
        self._control = re.compile("(" + ("|".join(map(re.escape, spellings)) or "(?!)") + ")")
        self.stops = {
            "plain": tuple(f"\n{label}:" for label in _LABELS),
            "sft": tuple(f"<|{label.lower()}|>" for label in _LABELS),
        }.get(self.style, ())
        self.opening = "<think>\n" if self.style == "sft" and think else ""
        """The start of the reply, which the prompt holds already."""

    def prompt(self, messages: Sequence[Message], room: int) -> Prompt:
        """Within `room` tokens. The oldest whole turns go first, and the system prompt stays."""
        system = [message for message in messages if message.role == "system"]
        turns = [message for message in messages if message.role != "system"]
        starts = [place for place, message in enumerate(turns) if message.role == "user" or place == 0] or [0]
        fitting: list[int] = []
        low, high = 0, len(starts) - 1
        while low <= high:
            middle = (low + high) // 2
            if len(ids := self._encode(self._render(system, turns[starts[middle] :]))) <= room:
                fitting, high = ids, middle - 1
            else:
                low = middle + 1
        if not fitting:
            raise ModelError(
                f"The last message takes {len(ids)} tokens with the system prompt, and there is room for {room}. "
                "Shorten it, or ask for fewer new tokens."
            )
        return Prompt(tuple(fitting))

    def reply(self, text: str) -> list[int]:
        """What the assistant writes after a prompt to say `text`, and the token that ends its turn."""
        text, ends = self._as_text(Message("assistant", text)), self._tokenizer.end_ids[:1]
        if self.style == "plain":
            return [*self._encode(f" {text}\n"), *ends]
        if self.style == "sft":
            return [*self._encode(f"{text.removeprefix(self.opening)}\n"), *ends]
        whole = self._apply_template([Message("user", "?"), Message("assistant", _BREAK)], asking=False)
        between, *closing = self._control.split(whole.rpartition(_BREAK)[2])
        return self._encode(text + between + closing[0]) if closing else [*self._encode(text), *ends]

    def _render(self, system: list[Message], turns: list[Message]) -> str:
        asks = THINK if self._think else DIRECT
        if self.style == "template" and (not self._think or "enable_thinking" in (self._template or "")):
            asks = ""
        instructions = "\n".join(filter(None, [*(message.content for message in system), asks]))
        messages = [Message("system", instructions)] * bool(instructions) + turns
        messages = [Message(message.role, self._as_text(message)) for message in messages]
        start = self._spelled(self._tokenizer.bos_id) if self._tokenizer.adds_bos else ""
        if self.style == "plain":
            return start + "".join(f"{turn.role.capitalize()}: {turn.content}\n" for turn in messages) + "Assistant:"
        if self.style == "sft":
            end = self._spelled(self._tokenizer.end_ids[0])
            body = "".join(f"<|{turn.role}|>\n{turn.content}\n{end}\n" for turn in messages)
            return f"{start}{body}<|assistant|>\n{self.opening}"
        return self._apply_template(messages)

    def _apply_template(self, messages: list[Message], asking: bool = True) -> str:
        from transformers.utils.chat_template_utils import render_jinja_template

        values: dict[str, Any] = {
            "bos_token": self._spelled(self._tokenizer.bos_id),
            "eos_token": self._spelled(next(iter(self._tokenizer.end_ids), None)),
        }
        if self._think is not None:
            values["enable_thinking"] = self._think
        conversation = [vars(message) for message in messages]
        try:
            [text], _ = render_jinja_template(
                [conversation], chat_template=self._template, add_generation_prompt=asking, **values
            )
        except (jinja2.TemplateError, TypeError) as error:
            raise ModelError(f"The chat template refused the messages: {error}. Try --prompt-format plain.") from error
        return str(text)

    def _as_text(self, message: Message) -> str:
        def defuse(match: re.Match[str]) -> str:
            own = message.role == "assistant" and self._tokenizer.id_of(match[0]) in self._tokenizer.speech_tag_ids
            return match[0] if own else match[0][0] + _BREAK + match[0][1:]

        return self._control.sub(defuse, message.content)

    def _encode(self, text: str) -> list[int]:
        ids = []
        for place, piece in enumerate(self._control.split(text)):
            token = self._tokenizer.id_of(piece) if place % 2 else None
            ids += self._tokenizer.encode(piece.replace(_BREAK, "")) if token is None else [token]
        return ids

    def _spelled(self, token: int | None) -> str:
        return "" if token is None else self._tokenizer.spelling(token) or ""


def chat_template(tokenizer: Tokenizer) -> str:
    """Empty if the tokenizer has none."""
    template = tokenizer.config.get("chat_template") or ""
    if isinstance(template, list):
        return next((str(named["template"]) for named in template if named["name"] == "default"), "")
    return str(template)


def text_prompt(tokenizer: Tokenizer, text: str, room: int | None = None) -> Prompt:
    """Text as it is, with BOS only for a model that was trained with it. To fit `room`, its start is cut."""
    bos = tokenizer.opening()
    ids = tokenizer.encode(text) if room is None else tokenizer.encode(text[-16 * room :])[len(bos) - room :]
    return Prompt(tuple(bos + ids or tokenizer.end_ids[:1]))
