"""`eval --benchmark`: a model, or a run beside its base, on public problems. Nothing is retrieved."""

import math
import os
from dataclasses import asdict
from pathlib import Path
from statistics import fmean
from typing import Any

from repotune.core.config.settings import Settings
from repotune.core.model.folders import locate
from repotune.core.runs.generations import current
from repotune.core.runs.run import Run, claimed
from repotune.errors import ConfigError
from repotune.evaluate.infilling import read_problems, solve
from repotune.evaluate.systems import LocalSystems, ModelName
from repotune.evaluate.verdict import bootstrap
from repotune.export.exporting import merge_run


def run_benchmark(name: str, file: Path, execute: bool, settings: Settings) -> dict[str, Any]:
    if execute and os.name != "posix":
        raise ConfigError("--execute-model-output needs the resource limits of Linux or macOS. Leave it out.")
    problems = read_problems(file)
    problems = problems[:: math.ceil(len(problems) / (settings.eval.holes or len(problems)))]
    if Run.exists(Path(name)):
        with claimed(Path(name)):
            merge_run(run := Run.open(current(name)))
        local = LocalSystems.of(run, settings.runtime)
    else:
        local = LocalSystems(locate(name), name, settings.runtime, prompt=settings.prompt)
    models: list[ModelName] = [model for model in ("base", "tuned") if model in local.models]
    outcomes = {model: solve(model, local.completer(model, None), problems, execute) for model in models}
    functions, gains = [problem.function for problem in problems], {}
    for score, tuned in outcomes.get("tuned", {}).items():
        differences = [ours - theirs for ours, theirs in zip(tuned, outcomes["base"][score], strict=True)]
        gains[score] = asdict(bootstrap(differences, functions))
    systems = {
        system: {"n": len(problems)} | {score: fmean(results) for score, results in own.items()}
        for system, own in outcomes.items()
    }
    return {"benchmark": file.name, "systems": systems, "tuned_versus_base": gains}
