"""Recognising the paths that name a run, one of its generations, or the weights of one."""

from dataclasses import dataclass
from pathlib import Path

from repotune.core.runs.generation import GENERATIONS, RunGeneration
from repotune.core.runs.run import Run


@dataclass(frozen=True)
class RunName:
    folder: Path
    generation: str | None = None
    """The name of a generation's folder, if the user has named one. None means whichever is served."""

    def generation_in(self, run: Run) -> RunGeneration:
        return run.generation(self.generation) if self.generation else run.served


def parse_run_name(name: str | Path) -> RunName | None:
    """Take `RUN` or `RUN/generations/N` apart. A copy of the latter counts too. Return None for anything else."""
    path = Path(name)
    for spelling in (path, path.resolve()) if path.is_symlink() else (path,):
        if spelling.parent.name == GENERATIONS and Run.exists(spelling.parent.parent):
            return RunName(spelling.parent.parent, spelling.name)
    if Run.exists(path):
        return RunName(path)
    if RunGeneration.exists(path):
        return RunName(path, str(RunGeneration.open(path).record.number))
    return None


def maker_of(model: Path) -> RunGeneration | None:
    """Return the generation whose tuned weights a model folder holds, if the folder lies in its run."""
    model = model.resolve()
    name = parse_run_name(model.parent)
    if model.name != "model" or name is None or not (name.generation or Run.is_ours(name.folder)):
        return None
    run = Run.open(name.folder)
    if name.generation is None and run.choice.system != "tuned":
        return None
    return name.generation_in(run)
