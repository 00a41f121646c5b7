"""The rules of the layout that import-linter cannot hold."""

import ast
import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
import yaml

import repotune

PACKAGE = Path(repotune.__file__).parent
SOURCES = {file.relative_to(PACKAGE).as_posix(): file.read_text() for file in PACKAGE.rglob("*.py")}
FEATURES = sorted(file.parent.name for file in PACKAGE.glob("features/*/__init__.py"))

USE = """
import sys

import repotune
import yaml
from serving import running

from repotune.app.serving import open_service

settings = repotune.Settings(**yaml.safe_load(sys.argv[2]))
fitted = repotune.fit(sys.argv[1], settings)
with running(open_service(str(fitted.folder), [], settings)) as client:
    reply = client.post("/infill", json={"input_prefix": "    if total is", "input_suffix": ""})
print(repotune.__file__, fitted.verdict, reply.status_code)
"""


def files_with(pattern):
    return {name for name, text in SOURCES.items() if re.search(pattern, text)}


def test_no_class_name_means_two_things():
    trees = map(ast.parse, SOURCES.values())
    names = Counter(node.name.lstrip("_") for tree in trees for node in tree.body if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_private_torch_functions_are_used_in_one_module():
    assert files_with(r"\btorch(\.\w+)*\._[a-z]|torch\.ops\.") == {"core/model/torch_private.py"}


def test_only_the_wiring_asks_which_backend_it_is():
    assert files_with(r"\.backend (==|!=|in )") == {"app/wiring.py"}


def test_the_settings_are_not_reached_through_a_run_either():
    allowed = ("cli/", "app/", "core/runs/")
    assert [name for name in files_with(r"run\.record\.settings") if not name.startswith(allowed)] == []


class Unwire(ast.NodeTransformer):
    """Drops a feature's imports, the statements that use them, and any `if` that is left empty."""

    def __init__(self, feature):
        self.module, self.names = f"repotune.features.{feature}.", set()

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
    wiring = ast.parse(SOURCES["app/wiring.py"])
    for feature in removed:
        shutil.rmtree(package / "features" / feature)
        wiring = Unwire(feature).visit(wiring)
    (package / "app/wiring.py").write_text(ast.unparse(wiring))
    settings = yaml.safe_dump(quick(base=str(base), eval={"holes": 1}).model_dump(mode="json"))
    path = os.pathsep.join([str(tmp_path), str(Path(__file__).parent)])
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": path}, "text": True}
    file, verdict, status = subprocess.check_output([sys.executable, "-c", USE, repo, settings], **options).split()
    assert (Path(file).parent, status) == (package, "200")
    assert verdict in ("better", "inconclusive", "worse")
