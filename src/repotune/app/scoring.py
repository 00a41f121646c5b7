"""The evaluation stage: every system on the same held-out holes, one model in memory at a time."""

from dataclasses import asdict, replace
from itertools import chain
from pathlib import Path
from typing import Any

from repotune.app.start import base_of
from repotune.core import storage
from repotune.core.config.settings import Precision, Settings
from repotune.core.engine.assembly import exported_model, make_completer, untuned_layout
from repotune.core.engine.completer import Completer
from repotune.core.engine.engine import Engine
from repotune.core.engine.lookup import LookupDrafter, LookupIndex
from repotune.core.model.device import choose_device
from repotune.core.model.loading import load_model
from repotune.core.progress import log
from repotune.core.runs.run import Run
from repotune.core.runs.snapshot import corpus_fingerprint
from repotune.evaluate import drift
from repotune.evaluate.eval_set import EvalSet
from repotune.evaluate.holes import HEADLINE
from repotune.evaluate.keyboard import choose_threshold, replay_typing
from repotune.evaluate.page import render_page
from repotune.evaluate.report import BASELINE, FORMAT, Report
from repotune.evaluate.scoring import answer_holes
from repotune.export.launch import llama_server_command
from repotune.features.datasets.scorer import judge_replies
from repotune.features.edits.scorer import judge_edits

_AGREEMENT_PROMPTS = 12


def judge(run: Run, eval_set: EvalSet) -> Report:
    settings, layout = eval_set.settings, run.plan.layout
    device, unrelated = choose_device(settings.device), drift.unrelated_code(eval_set.corpus.documents)
    base_folder = base_of(run)
    log.info("Scoring each system on %d held-out holes. --holes sets how many.", sum(map(len, eval_set.clusters)))

    model = load_model(run.model, device, settings.dtype)
    eval_set.score("tuned", make_completer(model, layout, eval_set.retriever))
    edits = None
    if run.record.settings.edits.learn and corpus_fingerprint(eval_set.corpus) == run.record.fingerprints["corpus"]:
        edits = judge_edits(run, make_completer(model, layout), eval_set.corpus, eval_set.count, settings)
    tuned_loss, precision = drift.plain_text_loss(Engine(model), unrelated), model.decoder.precision
    del model
    export = _score_exported(run, eval_set)
    model = load_model(base_folder, device, settings.dtype)
    base_layout = untuned_layout(model, run.record.base, device, layout)
    eval_set.score_untuned(model, base_layout)
    base_loss = drift.plain_text_loss(Engine(model), unrelated)

    report = eval_set.report()
    serves = BASELINE if report["verdict"] == "worse" or run.training.best_step == 0 else "tuned"
    if run.training.best_step == 0:
        report["caveats"].append("No checkpoint beat the untrained start on validation.")
    if serves == BASELINE:
        report["caveats"].append("This run serves the base with retrieval, not the tuned model.")
        if edits:
            edits["caveats"].append("The base cannot edit. For edits, name the run's `model` folder in its place.")
    else:
        del model
        model = load_model(run.model, device, settings.dtype)
    if Run.exists(origin := base_folder.parent) and Run.open(origin).record.unmeasured:
        report["caveats"].append("The base is a final run. It has learned its test files, which may be these.")
    if export["missing"]:
        report["caveats"].append(f"There is no GGUF file: {export['missing']}.")
    lookup = LookupDrafter(LookupIndex.of(eval_set.corpus.documents, model.tokenizer))
    served = make_completer(model, layout if serves == "tuned" else base_layout, eval_set.retriever, lookup)
    unrelated_code = None
    if base_loss is not None and tuned_loss is not None:
        unrelated_code = {"base": base_loss, "tuned": tuned_loss, "change": tuned_loss - base_loss}
    own = {
        "serves": serves,
        "typing": _at_the_keyboard(served, eval_set),
        "unrelated_code": unrelated_code,
        "export": export,
        "edits": edits,
    }
    return framed(run, report, precision, None) | own


def judge_conversations(run: Run, settings: Settings) -> Report:
    def engine(folder: Path) -> Engine:
        return Engine(load_model(folder, choose_device(settings.device), settings.dtype), LookupDrafter())

    report = judge_replies(run, lambda: engine(run.model), lambda: engine(base_of(run)))
    report = framed(run, report, f"the {settings.dtype} dtype", run.record.gguf_missing)
    if run.record.exported:
        report["export"] |= {
            "quantization": run.record.exported,
            "command": llama_server_command(run.gguf, run.plan.layout),
        }
    return report | {"serves": BASELINE if report["verdict"] == "worse" else "tuned"}


def framed(run: Run, report: Report, precision: str, why_no_gguf: str | None) -> Report:
    """The scores, with what a run's report has around them. What only a local model can give is left empty."""
    return {
        "name": ", ".join(Path(source).name for source in run.record.sources),
        "base": run.record.base,
        "serves": "tuned",
        "precision": precision,
        "typing": {"threshold": 0.0, "characters": 0},
        "unrelated_code": None,
        "export": _no_export(why_no_gguf),
        "edits": None,
        "sampler_path": run.record.sampler_path,
        **report,
        "training": run.training.model_dump(),
    }


def publish(run: Run, report: Report, settings: Settings) -> Report:
    storage.write_record(run.folder / "report.json", *FORMAT, report)
    storage.write_text(run.folder / "report.html", render_page(report))
    holes, threshold = report["systems"]["tuned"]["n"], report["typing"]["threshold"]
    thresholds = {"threshold": threshold, "edit_threshold": report["edits"] and report["edits"]["threshold"]}
    run.update(serves=report["serves"], holes=holes, evaluated=scoring_key(run, settings), **thresholds)
    return report


def scoring_key(run: Run, settings: Settings) -> str:
    return storage.fingerprint(
        [
            settings.eval.model_dump(),
            settings.dtype,
            settings.seed,
            run.record.exported,
            *filter(None, [run.record.left_remote]),
        ]
    )


def _no_export(why: str | None) -> dict[str, Any]:
    return {"missing": why, "quantization": None, "agreement": None, "command": None}


def _score_exported(run: Run, eval_set: EvalSet) -> dict[str, Any]:
    settings = eval_set.settings
    device = choose_device(settings.device)
    model = exported_model(run, device, settings.dtype)
    if model is None:
        return _no_export(run.record.gguf_missing or "it has not been written; `repotune export` writes it")
    completer = make_completer(model, replace(run.plan.layout, lead_lines=0), eval_set.retriever)
    eval_set.score("exported", completer)
    prompts = [
        completer.prompt(hole).ids for hole in eval_set.headline(min(_AGREEMENT_PROMPTS, 1 + eval_set.count // 40))
    ]
    quantized = drift.top_tokens(completer.engine, prompts)
    del model, completer
    exact: Precision = "float32" if device.type == "cpu" else "auto"
    floating = drift.top_tokens(Engine(load_model(run.model, device, exact)), prompts)
    return {
        "missing": None,
        "quantization": run.record.exported,
        "agreement": float((quantized == floating).mean()),
        "positions": len(floating),
        "command": llama_server_command(run.gguf, run.plan.layout),
    }


def _at_the_keyboard(served: Completer, eval_set: EvalSet) -> dict[str, Any]:
    asked = sum(hole.kind == HEADLINE for cluster in eval_set.clusters for hole in cluster)
    validation = answer_holes(
        "validation", served, eval_set.draw("validation", max(16, asked // 4)), eval_set.languages
    )
    replay = replay_typing(served, eval_set.headline(max(2, asked // 16)), choose_threshold(list(chain(*validation))))
    return asdict(replay) | {
        "share_saved": replay.characters_saved / replay.characters if replay.characters else None,
        "share_right": replay.shown_right / replay.shown if replay.shown else None,
    }
