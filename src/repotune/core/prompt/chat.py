"""A conversation as token ids, in the tokenizer's own template or one of two plain formats."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from repotune.core.config.sections import ChatStyle
from repotune.core.prompt.builder import Prompt
from repotune.core.prompt.tokenizer import Tokenizer
from repotune.errors import ConfigError, ModelError

THINK = "Reason step by step between <think> and </think>, then give your answer."
DIRECT = "Answer directly, without showing your reasoning."

_LABELS = ("System", "User", "Assistant")
_BREAK = "\ufdd0"  # a noncharacter, put inside a control token's spelling so that it passes as text
_STOPS = {
    "plain": tuple(f"\n{label}:" for label in _LABELS),
    "sft": tuple(f"<|{label.lower()}|>" for label in _LABELS),
}
_CHARACTERS_PER_TOKEN = 16  # a generous bound, by which a long text is cut before it is tokenized


@dataclass(frozen=True)
class Message:
    role: str
    content: str


class ChatFormat:
    def __init__(self, tokenizer: Tokenizer, style: ChatStyle | None = None, think: bool | None = None) -> None:
        self._tokenizer = tokenizer
        self._think = think
        self._template = chat_template(tokenizer)
        self.style = style or ("template" if self._template else "plain")
        if self.style == "template" and not self._template:
            raise ConfigError("This tokenizer has no chat template. Choose --prompt-format plain or sft.")
        if self.style == "sft" and not tokenizer.end_ids:
            raise ConfigError("The sft format needs an end token, and this tokenizer names none. Choose plain.")
        self._control = _control_pattern(tokenizer)
        self.stops = _STOPS.get(self.style, ())
        self.opening = "<think>\n" if self.style == "sft" and think else ""
        """The start of the reply, which the prompt holds already."""

    def prompt(self, messages: Sequence[Message], room: int) -> Prompt:
        """Return a prompt of at most `room` tokens. The oldest whole turns go first, and the system prompt stays."""
        system = [message for message in messages if message.role == "system"]
        turns = [message for message in messages if message.role != "system"]
        starts = [0, *(number for number in range(1, len(turns)) if turns[number].role == "user")]
        # A binary search finds the earliest start from which the conversation fits.
        fitting: list[int] = []
        low = 0
        high = len(starts) - 1
        while low <= high:
            middle = (low + high) // 2
            ids = self._encode(self._render(system, turns[starts[middle] :]))
            if len(ids) <= room:
                fitting = ids
                high = middle - 1
            else:
                low = middle + 1
        if not fitting:
            raise ModelError(
                f"The last message takes {len(ids)} tokens with the system prompt, and there is room for {room}. "
                "Shorten it, or ask for fewer new tokens."
            )
        return Prompt(tuple(fitting))

    def reply(self, text: str) -> list[int]:
        """Return the tokens with which the assistant says `text` after a prompt, and the token that ends its turn."""
        text = self._escaped(Message("assistant", text))
        end = self._tokenizer.end_ids[:1]
        if self.style == "plain":
            return [*self._encode(f" {text}\n"), *end]
        if self.style == "sft":
            return [*self._encode(f"{text.removeprefix(self.opening)}\n"), *end]
        # The turn ends with the first control token that the template writes after a reply.
        sample = self._apply_template([Message("user", "?"), Message("assistant", _BREAK)], asking=False)
        after_reply = sample.rpartition(_BREAK)[2]
        if closing := self._control.search(after_reply):
            return self._encode(text + after_reply[: closing.end()])
        return [*self._encode(text), *end]

    def _thinking_instruction(self) -> str:
        if self.style == "template" and (not self._think or "enable_thinking" in self._template):
            return ""
        return THINK if self._think else DIRECT

    def _render(self, system: list[Message], turns: list[Message]) -> str:
        instructions = [*(message.content for message in system), self._thinking_instruction()]
        system_prompt = "\n".join(filter(None, instructions))
        if system_prompt:
            turns = [Message("system", system_prompt), *turns]
        messages = [Message(turn.role, self._escaped(turn)) for turn in turns]
        start = self._spelled(self._tokenizer.bos_id) if self._tokenizer.adds_bos else ""
        if self.style == "plain":
            return start + "".join(f"{turn.role.capitalize()}: {turn.content}\n" for turn in messages) + "Assistant:"
        if self.style == "sft":
            end = self._spelled(self._tokenizer.end_ids[0])
            body = "".join(f"<|{turn.role}|>\n{turn.content}\n{end}\n" for turn in messages)
            return f"{start}{body}<|assistant|>\n{self.opening}"
        return self._apply_template(messages)

    def _apply_template(self, messages: list[Message], asking: bool = True) -> str:
        from repotune.core.prompt.chat_templates import render  # completing code has no need of Jinja

        values: dict[str, Any] = {
            "bos_token": self._spelled(self._tokenizer.bos_id),
            "eos_token": self._spelled(next(iter(self._tokenizer.end_ids), None)),
        }
        if self._think is not None:
            values["enable_thinking"] = self._think
        conversation = [vars(message) for message in messages]
        return render(self._template, messages=conversation, add_generation_prompt=asking, **values)

    def _escaped(self, message: Message) -> str:
        """Return the message's content with each control token's spelling broken, so that it is encoded as text."""

        def escape(match: re.Match[str]) -> str:
            spelling = match[0]
            if message.role == "assistant" and self._tokenizer.id_of(spelling) in self._tokenizer.speech_tag_ids:
                return spelling
            return spelling[0] + _BREAK + spelling[1:]

        return self._control.sub(escape, message.content)

    def _encode(self, text: str) -> list[int]:
        ids = []
        for number, piece in enumerate(self._control.split(text)):
            is_control = number % 2 == 1  # `split` gives text and matches in turn
            token = self._tokenizer.id_of(piece) if is_control else None
            if token is None:
                ids += self._tokenizer.encode(piece.replace(_BREAK, ""))
            else:
                ids.append(token)
        return ids

    def _spelled(self, token: int | None) -> str:
        if token is None:
            return ""
        return self._tokenizer.spelling(token) or ""


def _control_pattern(tokenizer: Tokenizer) -> re.Pattern[str]:
    """Return a pattern that captures any control token's spelling, and prefers the longest."""
    spellings = sorted(filter(None, map(tokenizer.spelling, tokenizer.control_ids)), key=len, reverse=True)
    alternatives = "|".join(map(re.escape, spellings)) or "(?!)"  # `(?!)` never matches
    return re.compile(f"({alternatives})")


def chat_template(tokenizer: Tokenizer) -> str:
    """Return the tokenizer's default chat template, or "" if it has none."""
    template = tokenizer.config.get("chat_template") or ""
    if isinstance(template, list):
        return next((str(named["template"]) for named in template if named["name"] == "default"), "")
    return str(template)


def text_prompt(tokenizer: Tokenizer, text: str, room: int | None = None) -> Prompt:
    """Return the text as it is, with BOS only for a model that was trained with it. To fit `room`, its start is cut."""
    bos = tokenizer.opening()
    if room is None:
        ids = tokenizer.encode(text)
    else:
        room_for_text = room - len(bos)
        ids = tokenizer.encode(text[-_CHARACTERS_PER_TOKEN * room :])[-room_for_text:]
    return Prompt((*bos, *ids) or tokenizer.end_ids[:1])
