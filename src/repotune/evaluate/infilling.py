"""Problems in HumanEval-Infilling's format, and one system's results on them."""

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
    """The holes of one function succeed and fail together."""
    check: str

    @classmethod
    def of(cls, record: Record) -> "Problem":
        prefix, middle, suffix = (record.text(name) for name in ("prompt", "canonical_solution", "suffix"))
        # A cursor on an empty line has that line's end after it.
        whole_lines = prefix.endswith("\n") and middle.endswith("\n")
        kind = "line" if whole_lines and middle.count("\n") == 1 else "span"
        hole = Hole(prefix + middle + suffix, len(prefix), len(prefix + middle) - whole_lines, "", "python", kind)
        function = record.text("entry_point")
        return cls(hole, function, f"\n{record.text('test')}\ncheck({function})\n")


def read_problems(file: Path) -> list[Problem]:
    if not (problems := [Problem.of(record) for record in read_records(file)]):
        raise CorpusError(f"{file} holds no problems. Name a HumanEval-Infilling file.")
    return problems


def solve(name: str, completer: BatchCompleter, problems: Sequence[Problem], execute: bool) -> dict[str, list[bool]]:
    """The outcome of each problem, by score."""
    outcomes: dict[str, list[bool]] = {"exact_match": [], **({"pass_at_1": []} if execute else {})}
    with bar(f"Scoring {name}", len(problems)) as advance:
        for number, problem in enumerate(problems, 1):
            hole = problem.hole
            [answer] = completer.complete_holes(
                [(hole, Options(MAX_TOKENS, "line" if hole.kind == "line" else "block"))]
            )
            outcomes["exact_match"].append(answer.text.rstrip() == hole.middle.rstrip())
            if execute:
                outcomes["pass_at_1"].append(passes(hole.prefix + answer.text + hole.suffix + problem.check))
            advance(number, "")
    return outcomes
