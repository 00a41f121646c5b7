"""`eval --benchmark`: a model, or a run beside its base, on public problems. Nothing is retrieved."""

import os
from dataclasses import asdict
from pathlib import Path
from statistics import fmean
from typing import Any

from repotune.app.start import base_of
from repotune.core.config.settings import Settings
from repotune.core.engine.assembly import make_completer, untuned_layout
from repotune.core.model.device import choose_device
from repotune.core.model.folders import locate
from repotune.core.model.loading import load_model
from repotune.core.runs.run import Run, claimed
from repotune.errors import ConfigError
from repotune.evaluate.infilling import read_problems, solve
from repotune.evaluate.verdict import bootstrap
from repotune.export.exporting import merge_run


def run_benchmark(name: str, file: Path, execute: bool, settings: Settings) -> dict[str, Any]:
    if execute and os.name != "posix":
        raise ConfigError("--execute-model-output needs the resource limits of Linux or macOS. Leave it out.")
    problems, device = read_problems(file), choose_device(settings.device)
    problems = problems[:: -(-len(problems) // (settings.eval.holes or len(problems)))]
    run, outcomes = Run.open(Path(name)) if Run.exists(Path(name)) else None, {}
    if run:
        with claimed(run.folder):
            merge_run(run)
    for system, folder in ({"base": base_of(run), "tuned": run.model} if run else {"base": locate(name)}).items():
        model = load_model(folder, device, settings.dtype)
        layout = run.plan.layout if run else None
        if layout is None or system == "base":
            layout = untuned_layout(model, run.record.base if run else name, device, layout)
        outcomes[system] = solve(system, make_completer(model, layout), problems, execute)
        del model
    gains = {
        score: asdict(
            bootstrap(
                [a - b for a, b in zip(own, outcomes["base"][score], strict=True)],
                [problem.function for problem in problems],
            )
        )
        for score, own in outcomes.get("tuned", {}).items()
    }
    systems = {
        system: {"n": len(problems)} | {score: fmean(results) for score, results in own.items()}
        for system, own in outcomes.items()
    }
    return {"benchmark": file.name, "systems": systems, "tuned_versus_base": gains}
