"""This module reads problems in HumanEval-Infilling's format, and scores one system on them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from repotune.core.corpus.document import Hole
from repotune.core.corpus.records import Record, read_records
from repotune.core.engine.completer import MAX_TOKENS, BatchCompleter, Options
from repotune.core.progress import bar
from repotune.errors import CorpusError
from repotune.evaluate.execution import passes


@dataclass(frozen=True)
class Problem:
    hole: Hole
    function: str
    """The name of the function that the hole is in. The holes of one function succeed and fail together."""
    check: str
    """The code that tests the function when it is appended to the file."""

    @classmethod
    def of(cls, record: Record) -> "Problem":
        prefix = record.text("prompt")
        middle = record.text("canonical_solution")
        suffix = record.text("suffix")
        is_whole_lines = prefix.endswith("\n") and middle.endswith("\n")
        kind = "line" if is_whole_lines and middle.count("\n") == 1 else "span"
        end = len(prefix) + len(middle)
        if is_whole_lines:
            end -= 1  # a cursor on an empty line has that line's end after it
        hole = Hole(prefix + middle + suffix, len(prefix), end, "", "python", kind)
        function = record.text("entry_point")
        return cls(hole, function, f"\n{record.text('test')}\ncheck({function})\n")


def read_problems(file: Path) -> list[Problem]:
    problems = [Problem.of(record) for record in read_records(file)]
    if not problems:
        raise CorpusError(f"{file} holds no problems. Name a HumanEval-Infilling file.")
    return problems


def solve(name: str, completer: BatchCompleter, problems: Sequence[Problem], execute: bool) -> dict[str, list[bool]]:
    """Return, by the name of each score, whether each problem was solved."""
    outcomes: dict[str, list[bool]] = {"exact_match": []}
    if execute:
        outcomes["pass_at_1"] = []
    with bar(f"Scoring {name}", len(problems)) as advance:
        for number, problem in enumerate(problems, 1):
            hole = problem.hole
            options = Options(MAX_TOKENS, "line" if hole.kind == "line" else "block")
            [answer] = completer.complete_holes([(hole, options)])
            outcomes["exact_match"].append(answer.text.rstrip() == hole.middle.rstrip())
            if execute:
                outcomes["pass_at_1"].append(passes(hole.prefix + answer.text + hole.suffix + problem.check))
            advance(number, "")
    return outcomes
