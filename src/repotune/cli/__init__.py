"""The command line. Each command parses, calls and prints, and imports its work only when it runs."""

import io
import sys

import typer

from repotune.cli import (
    complete,
    doctor,
    draft,
    edit,
    evaluate,
    examples,
    export,
    fit,
    lsp,
    pretrain,
    sample,
    scan,
    serve,
    tokenize,
)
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
app.command()(fit.fit)
app.command()(scan.scan)
app.command()(examples.examples)
app.command("eval")(evaluate.evaluate)
app.command()(export.export)
app.command()(complete.complete)
app.command()(edit.edit)
app.command(cls=sample.SampleCommand)(sample.sample)
app.command()(serve.serve)
app.command()(lsp.lsp)
app.command()(tokenize.tokenize)
app.command()(pretrain.pretrain)
app.add_typer(draft.app, name="draft")
app.command()(doctor.doctor)


def main() -> None:
    show_notes()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="repotune")
    except RepotuneError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
