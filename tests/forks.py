"""This module starts Python programs in processes that have imported torch, transformers and PEFT already.

Those imports take ten times as long as a tiny fit. A test of how a process starts or exits uses `tiny.command` instead.
"""

import multiprocessing
import os
import runpy
import subprocess
import sys
from dataclasses import replace
from functools import cache
from multiprocessing import forkserver
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

from torch.distributed.launcher import api as torchrun

TIMEOUT_SECONDS = 300


@cache
def _fork_server():
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["preloaded"])
    path = os.pathsep.join([str(Path(__file__).parent), *sys.path])
    # A process that has looked at a GPU cannot be forked safely.
    with mock.patch.dict(os.environ, PYTHONPATH=path, CUDA_VISIBLE_DEVICES=""):
        forkserver.ensure_running()
    return context


def _run_module(module, arguments, environment, output_folder, first_on_path=None):
    os.environ.update(environment)
    for stream, name in ((sys.stdout, "stdout"), (sys.stderr, "stderr")):
        with (output_folder / name).open("a") as file:
            os.dup2(file.fileno(), stream.fileno())
    if first_on_path:
        sys.path.insert(0, str(first_on_path))
    sys.argv[1:] = map(str, arguments)
    runpy.run_module(module, run_name="__main__", alter_sys=True)


class Forked:
    """A running `python -m MODULE ARGUMENTS`. It is killed at the end of the `with` block."""

    def __init__(self, module, *arguments, first_on_path=None):
        self._command = [module, *arguments]
        self._output = TemporaryDirectory()
        job = (module, arguments, dict(os.environ), Path(self._output.name), first_on_path)
        self.process = _fork_server().Process(target=_run_module, args=job)

    def __enter__(self):
        self.process.start()
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.join()
        self._output.cleanup()

    def wait(self):
        self.process.join(TIMEOUT_SECONDS)
        stdout = Path(self._output.name, "stdout").read_text()
        stderr = Path(self._output.name, "stderr").read_text()
        assert not self.process.is_alive(), stderr
        return subprocess.CompletedProcess(self._command, self.process.exitcode, stdout, stderr)


def run(module, *arguments, **options):
    with Forked(module, *arguments, **options) as forked:
        return forked.wait()


def fork_workers(monkeypatch, output_folder):
    """Make torchrun's launcher fork the workers that this process asks for. They print to files in the folder."""
    elastic_launch = torchrun.elastic_launch

    def forking_launch(config, _python):
        def launch(*command):
            _fork_server()
            module, *arguments = command[command.index("-m") + 1 :]
            forking = replace(config, start_method="forkserver")
            return elastic_launch(forking, _run_module)(module, arguments, dict(os.environ), output_folder)

        return launch

    monkeypatch.setattr(torchrun, "elastic_launch", forking_launch)
