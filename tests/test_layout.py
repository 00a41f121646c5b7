"""The rules of the layout that import-linter cannot hold."""

import ast
import re
import shutil
from collections import Counter
from pathlib import Path

import forks
import pytest
import yaml

import repotune

PACKAGE = Path(repotune.__file__).parent
SOURCES = {file.relative_to(PACKAGE).as_posix(): file.read_text() for file in PACKAGE.rglob("*.py")}
FEATURES = sorted(file.parent.name for file in PACKAGE.glob("features/*/__init__.py"))


def files_with(pattern):
    return {name for name, text in SOURCES.items() if re.search(pattern, text)}


def test_no_class_name_means_two_things():
    trees = map(ast.parse, SOURCES.values())
    names = Counter(node.name.lstrip("_") for tree in trees for node in tree.body if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_private_torch_functions_are_used_in_one_module():
    assert files_with(r"\btorch(\.\w+)*\._[a-z]|torch\.ops\.") == {"core/model/torch_private.py"}


def test_only_the_wiring_asks_which_backend_it_is():
    assert files_with(r"\.backend (==|!=|in )") == {"app/training/wiring.py"}


def test_the_settings_are_not_reached_through_a_run_either():
    allowed = ("cli/", "app/", "core/runs/")
    assert [name for name in files_with(r"\.record\.settings") if not name.startswith(allowed)] == []


class Unwire(ast.NodeTransformer):
    """Drops a feature's imports, the statements that use them, and any `if` that is left empty."""

    def __init__(self, feature):
        self.module = f"repotune.features.{feature}."
        self.names = set()

    def visit_ImportFrom(self, node):
        if not node.module.startswith(self.module):
            return node
        self.names |= {alias.name for alias in node.names}
        return None

    def visit_If(self, node):
        return node if self.generic_visit(node).body else None

    def visit_FunctionDef(self, node):
        self.generic_visit(node).body.append(ast.Pass())
        return node

    def visit_Expr(self, node):
        return None if any(getattr(inner, "id", None) in self.names for inner in ast.walk(node)) else node

    visit_Return = visit_AugAssign = visit_Expr


@pytest.mark.parametrize("removed", [FEATURES[:1], FEATURES[1:]], ids=" ".join)
def test_the_product_fits_and_serves_without_a_feature(removed, repo, base, quick, tmp_path):
    package = shutil.copytree(PACKAGE, tmp_path / "repotune")
    for feature in removed:
        shutil.rmtree(package / "features" / feature)
    for name in ("app/serving/wiring.py", "app/training/wiring.py"):
        wiring = ast.parse(SOURCES[name])
        for feature in removed:
            wiring = Unwire(feature).visit(wiring)
        (package / name).write_text(ast.unparse(wiring))
    settings = quick(base=str(base), out=tmp_path / "run", eval={"holes": 1})
    done = forks.run("fit_and_serve", repo, yaml.safe_dump(settings.model_dump(mode="json")), first_on_path=tmp_path)
    assert done.returncode == 0, done.stderr
    file, verdict, status = done.stdout.split()
    assert (Path(file).parent, status) == (package, "200")
    assert verdict in ("better", "inconclusive", "worse")
