import os
import subprocess
import sys
from pathlib import Path

import pytest
import tiny

from repotune.core.model.native.library import usable_builds

ROOT = Path(__file__).parents[1]


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a git checkout")
def test_a_wheel_built_from_a_git_url_fits_outside_the_checkout(repo, base, tmp_path, monkeypatch):
    # Optimising the kernels takes over a minute. The last -O counts, and CFLAGS would come before setup.py's own.
    monkeypatch.setenv("CC", """sh -c 'exec cc "$@" -O0' cc""")

    def pip(*arguments):
        subprocess.run([sys.executable, "-m", "pip", *arguments, "--quiet", "--no-deps"], check=True)

    pip("wheel", f"git+{ROOT.as_uri()}", "--no-build-isolation", "--wheel-dir", tmp_path)
    pip("install", *tmp_path.glob("*.whl"), "--target", tmp_path / "site")
    outside = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(tmp_path / "site")}}
    where = subprocess.check_output([sys.executable, "-c", "import repotune; print(repotune.__file__)"], **outside)
    assert where.decode().startswith(str(tmp_path))
    assert (tmp_path / "site/repotune/serve/playground.js").is_file()
    assert bool(list(tmp_path.glob("site/repotune/core/model/native/_kernel_*"))) == bool(usable_builds())
    done = tiny.run_command("fit", repo, "--base", base, "--steps", "2", "--holes", "1", **outside)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "runs" / repo.name / "report.html").is_file()
