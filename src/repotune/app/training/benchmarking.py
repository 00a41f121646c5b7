"""`eval --benchmark`: a model, or a run beside its base, on public problems. Nothing is retrieved."""

import math
import os
from dataclasses import asdict
from pathlib import Path
from statistics import fmean
from typing import Any

from repotune.core.config.settings import Settings
from repotune.core.model.folders import locate
from repotune.core.runs.naming import parse_run_name
from repotune.core.runs.run import claimed
from repotune.errors import ConfigError
from repotune.evaluate.infilling import read_problems, solve
from repotune.evaluate.systems import LocalSystems, ModelName
from repotune.evaluate.verdict import bootstrap
from repotune.export.building import build_model_folder


def run_benchmark(name: str, file: Path, execute: bool, settings: Settings) -> dict[str, Any]:
    if execute and os.name != "posix":
        raise ConfigError("--execute-model-output needs the resource limits of Linux or macOS. Leave it out.")
    problems = read_problems(file)
    stride = math.ceil(len(problems) / (settings.eval.holes or len(problems)))
    problems = problems[::stride]

    local = _open_systems(name, settings)
    models: list[ModelName] = ["base", "tuned"] if "tuned" in local.models else ["base"]
    outcomes = {model: solve(model, local.completer(model, None), problems, execute) for model in models}
    functions = [problem.function for problem in problems]
    gains = {}
    for score, tuned in outcomes.get("tuned", {}).items():
        differences = [ours - theirs for ours, theirs in zip(tuned, outcomes["base"][score], strict=True)]
        gains[score] = asdict(bootstrap(differences, functions))
    systems = {
        system: {"n": len(problems)} | {score: fmean(results) for score, results in own.items()}
        for system, own in outcomes.items()
    }
    return {"benchmark": file.name, "systems": systems, "tuned_versus_base": gains}


def _open_systems(name: str, settings: Settings) -> LocalSystems:
    run_name = parse_run_name(name)
    if run_name is None:
        return LocalSystems(locate(name), name, settings.runtime, prompt=settings.prompt)
    with claimed(run_name.folder) as run:
        generation = run_name.generation_in(run)
        build_model_folder(generation)
    return LocalSystems.of(generation, settings.runtime)
