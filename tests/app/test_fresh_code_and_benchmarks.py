import json

import pytest
import tiny
from scripted import believing

from repotune.core.config.sections import CorpusSettings
from repotune.core.corpus.languages import Languages
from repotune.core.corpus.records import Record
from repotune.core.corpus.scan import scan
from repotune.core.runs.run import Run
from repotune.core.runs.snapshot import load_corpus
from repotune.evaluate.eval_set import EvalSet
from repotune.evaluate.execution import passes
from repotune.evaluate.holes import headline_holes
from repotune.evaluate.infilling import Problem, solve

PROBLEM = {
    "entry_point": "double",
    "prompt": "def double(x):\n",
    "canonical_solution": "    y = x * 2\n",
    "suffix": "    return y\n",
    "test": "def check(candidate):\n    assert candidate(3) == 6\n",
}


@pytest.mark.parametrize("program", ["assert 0", "raise SystemExit(0)", "while True: pass", "bytearray(2 << 30)"])
def test_a_program_passes_only_by_reaching_its_end_within_the_limits(program):
    assert passes("bytearray(1 << 20)") and not passes(program, seconds=1)


@pytest.mark.parametrize(
    ("line", "exact", "works"), [("x * 2", True, True), ("x + x", False, True), ("x", False, False)]
)
def test_a_problem_is_scored_by_its_text_and_by_its_tests(line, exact, works):
    problems = [Problem.of(Record.of("here", PROBLEM))]
    completer = believing(f"    y = {line}\nmore\n")
    assert solve("", completer, problems, True) == {"exact_match": [exact], "pass_at_1": [works]}
    assert solve("", completer, problems, False) == {"exact_match": [exact]}


def test_a_run_is_scored_on_a_benchmark_beside_its_base(fitted, cli, tmp_path):
    file = tmp_path / "p.jsonl"
    file.write_text((json.dumps(PROBLEM) + "\n") * 4)
    results = json.loads(cli("eval", fitted.folder, "--benchmark", file, "--holes", 2, "--json")[1])
    assert results["systems"] == {name: {"n": 2, "exact_match": 0} for name in ("base", "tuned")}
    assert "Tuning changed pass@1" in cli("eval", fitted.folder, "--benchmark", file, "--execute-model-output")[1]


def test_since_asks_only_about_lines_that_are_new_to_history_and_to_the_run(fitted, cli, tmp_path):
    root = tiny.repository(tmp_path)
    tiny.commit(root, {})
    assert "No line of code" in cli("eval", fitted.folder, root, "--since", "HEAD")[2]
    (root / "app/module_1.py").rename(root / "app/moved.py")
    old = tiny.source(0)
    tiny.commit(root, {"app/module_0.py": old + "fresh = make(one, two)\nnewer = make(three)\n"})
    before = (fitted.folder / "report.json").read_bytes()
    holes = json.loads(cli("eval", fitted.folder, root, "--since", "HEAD~1", "--json")[1])["holes"]
    end = old.count("\n")
    assert {(hole["path"], hole["line"]) for hole in holes} == {
        ("app/module_0.py", end + 1),
        ("app/module_0.py", end + 2),
    }
    assert (fitted.folder / "report.json").read_bytes() == before


def test_since_leaves_out_newer_files_that_the_run_has_learned(fitted, cli, tmp_path):
    learned = load_corpus(Run.open(fitted.folder).fit.corpus).part("train")
    tiny.commit(tmp_path, {"first.py": tiny.source(50)})
    learned_files = {document.path: document.text for document in learned}
    tiny.commit(tmp_path, learned_files | {"new.py": "fresh = make(one, two)\n"})
    holes = json.loads(cli("eval", fitted.folder, tmp_path, "--since", "HEAD~1", "--json")[1])["holes"]
    assert {hole["path"] for hole in holes} == {"new.py"}


def test_a_lone_fresh_line_is_always_found(tmp_path):
    lines = (tiny.source(0) * 4).split("\n")
    tiny.commit(tmp_path, {"a.py": "\n".join(lines)})
    fresh = next(number for number in range(len(lines) // 2, len(lines)) if "return" in lines[number])
    tiny.commit(tmp_path, {"a.py": "\n".join([*lines[:fresh], "    fresh()", *lines[fresh:]])})
    corpus = scan([tmp_path], CorpusSettings(), since="HEAD~1")
    for seed in range(20):
        [hole] = headline_holes(*EvalSet.draw(corpus, Languages(), 3, seed).clusters)
        assert hole.prefix.count("\n") == fresh
