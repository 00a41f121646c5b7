"""`repotune sample` streams text from a model, once or in a REPL."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from repotune.cli import options
from repotune.cli.command import Command
from repotune.errors import ConfigError, ModelError

if TYPE_CHECKING:
    from repotune.core.engine.conversation import Conversation

_TRUTH_VALUES = {"true", "false", "yes", "no", "on", "off", "1", "0"}
_TEXT_OPTIONS = ("--prompt", "--system")


class SampleCommand(Command):
    """This command lets `--think` go without its value, which typer cannot express."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        words = ["--think=true" if _is_bare_think(args, index) else word for index, word in enumerate(args)]
        return super().parse_args(ctx, words)


def _is_bare_think(args: list[str], index: int) -> bool:
    """Return whether this argument is the option `--think` without a value."""
    if args[index] != "--think":
        return False
    is_text_of_another_option = index > 0 and args[index - 1] in _TEXT_OPTIONS
    has_value = index + 1 < len(args) and args[index + 1].lower() in _TRUTH_VALUES
    return not is_text_of_another_option and not has_value


def sample(
    model: Annotated[str | None, typer.Argument(metavar="[MODEL]", help="A run, a model folder or a hub name.")] = None,
    prompt: Annotated[str | None, typer.Option(help="Answer this and exit. Without it, a REPL starts.")] = None,
    mode: Annotated[str | None, typer.Option(help="chat (the default), or base to continue the prompt.")] = None,
    prompt_format: Annotated[str | None, typer.Option(help="template, plain or sft.")] = None,
    system: Annotated[str | None, typer.Option(help="The system prompt.")] = None,
    think: Annotated[str | None, typer.Option(metavar="[true|false]", help="Ask for reasoning in <think>.")] = None,
    max_new_tokens: Annotated[int | None, typer.Option(help="256 by default.")] = None,
    temperature: Annotated[float | None, typer.Option(help="0.8 by default; 0 is greedy.")] = None,
    top_p: Annotated[float | None, typer.Option(help="0.95 by default.")] = None,
    top_k: Annotated[int | None, typer.Option(help="0 by default, which is off.")] = None,
    repetition_penalty: Annotated[float | None, typer.Option(help="1.0 by default, which is off.")] = None,
    seed: options.Seed = None,
    device: options.Device = None,
    dtype: options.Dtype = None,
    checkpoint: Annotated[Path | None, typer.Option(help="A bare .safetensors or .pt file, in place of MODEL.")] = None,
    config: Annotated[
        Path | None, typer.Option("--config", "-c", help="The checkpoint's config. Without one, a file of settings.")
    ] = None,
    tokenizer: Annotated[str | None, typer.Option(help="The checkpoint's tokenizer.")] = None,
) -> None:
    """Stream text from a model: a chat, or the continuation of a prompt."""
    from repotune.core.config.reading import read_settings
    from repotune.core.config.settings import Settings

    flags = {
        "sample.mode": mode,
        "sample.prompt_format": prompt_format,
        "sample.system": system,
        "sample.think": think,
        "sample.seed": seed,
        "sample.temperature": temperature,
        "sample.top_p": top_p,
        "sample.top_k": top_k,
        "sample.repetition_penalty": repetition_penalty,
        "sample.max_new_tokens": max_new_tokens,
        "device": device,
        "dtype": dtype,
    }
    settings_file = None if checkpoint else config
    settings = read_settings(Settings, settings_file, flags)

    from repotune.app.serving.loading import open_conversation

    conversation = open_conversation(model, checkpoint, config, tokenizer, settings)
    if prompt is not None:
        _print_reply(conversation, prompt)
        return
    try:
        _repl(conversation)
    except (EOFError, KeyboardInterrupt):
        print(file=sys.stderr)


def _repl(conversation: "Conversation") -> None:
    interactive = sys.stdin.isatty() and sys.stdout.isatty()
    if interactive:
        with suppress(ImportError):
            import readline  # noqa: F401 - gives input() line editing and history
        print("/clear forgets the conversation, and /exit leaves.", file=sys.stderr)
    for line in _input_lines(interactive):
        command = line.strip()
        if command in ("/exit", "/quit"):
            return
        if command == "/clear":
            conversation.history.clear()
            print("The conversation is forgotten.", file=sys.stderr)
        else:
            try:
                _print_reply(conversation, line)
            except ModelError as error:
                print(f"Error: {error}", file=sys.stderr)


def _input_lines(interactive: bool) -> Iterator[str]:
    """Yield the input's lines that are not blank, and raise EOFError at its end."""
    has_yielded = False
    try:
        while True:
            line = input("> " if interactive else "")
            if line.strip():
                has_yielded = True
                yield line
    except EOFError:
        if not has_yielded and not interactive:
            raise ConfigError("There is no prompt: the input was empty. Give --prompt, or pipe one in.") from None
        raise


def _print_reply(conversation: "Conversation", text: str) -> None:
    for piece in conversation.reply(text):
        print(piece, end="", flush=True)
    print()
