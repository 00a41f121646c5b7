"""This is the command line. Each command parses, calls and prints, and imports its work only when it runs."""

import atexit
import errno
import gc
import io
import os
import sys
from typing import Annotated

import typer

from repotune.cli import (
    complete,
    daemon,
    doctor,
    draft,
    edit,
    evaluate,
    examples,
    export,
    fit,
    lsp,
    pretrain,
    refresh,
    sample,
    scan,
    serve,
    setup,
    stats,
    tokenize,
)
from repotune.cli.command import Command
from repotune.cli.printing import safe
from repotune.core.progress import show_notes
from repotune.errors import RepotuneError

app = typer.Typer(
    help="Turn a repository into its own code-completion model, and measure whether it helped.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
app.command(cls=Command)(fit.fit)
app.command(cls=Command)(refresh.refresh)
app.command(cls=Command)(scan.scan)
app.command(cls=Command)(examples.examples)
app.command("eval", cls=Command)(evaluate.evaluate)
app.command(cls=Command)(export.export)
app.command(cls=Command)(complete.complete)
app.command(cls=Command)(edit.edit)
app.command(cls=sample.SampleCommand)(sample.sample)
app.command(cls=Command)(serve.serve)
app.command(cls=Command)(lsp.lsp)
app.command(cls=Command)(daemon.status)
app.command(cls=Command)(daemon.stop)
app.command(cls=Command)(setup.setup)
app.command(cls=Command)(stats.stats)
app.command(cls=Command)(tokenize.tokenize)
app.command(cls=Command)(pretrain.pretrain)
app.add_typer(draft.app, name="draft")
app.command(cls=Command)(doctor.doctor)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"repotune {version('repotune')}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version and exit.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    pass


def main() -> None:
    atexit.register(gc.freeze)  # or Python would spend a second of its exit searching torch for garbage
    show_notes()
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Windows gives a pipe or a file its code page, which lacks most of the characters that code may hold.
        encoding = "utf-8" if sys.platform == "win32" else None
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")
    try:
        try:
            app(prog_name="repotune")
        finally:
            _flush_output()
    except BrokenPipeError:  # the reader has had enough, as `head` does
        sys.exit(1)
    except (RepotuneError, OSError) as error:
        message = _explain(error) if isinstance(error, OSError) else str(error)
        print(f"Error: {message}", file=sys.stderr)
        sys.exit(2)


def _flush_output() -> None:
    """Flush standard output now, while a failure can still be explained."""
    try:
        if sys.stdout and not sys.stdout.closed:  # a language server closes it at its end
            sys.stdout.flush()
    except OSError:
        # What cannot be written is dropped, or Python would try again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise


def _explain(error: OSError) -> str:
    cause = error.strerror or error
    if error.filename:
        return f"Could not use {safe(error.filename)}: {cause}. Check the path and its permissions."
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return f"Could not write the output: {cause}. Free some space, or send it elsewhere."
    return f"The system refused to go on: {cause}."
