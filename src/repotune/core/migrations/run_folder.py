"""Reading a run folder of version 1 as a list of generations.

In version 1 the run folder was itself the first generation, `generations/N` held the later ones as runs of their own,
and `.replaced` held the whole earlier run while `fit --fresh` made a new one.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from repotune.core.migrations.formats import ASSESSMENT, POINTER, REPORT, RUN
from repotune.core.storage import DamagedFile, Json
from repotune.errors import StorageError

REPLACED = ".replaced"
RECORD_FILES = ("run.json", ".run.json.spare")


@dataclass(frozen=True)
class OldGeneration:
    """A generation whose files lie where version 1 put them, with its records in today's version."""

    folder: Path
    record: Json
    assessment: Json | None
    """None if the generation is unfinished."""
    rolled_back: bool = False


def old_generations(folder: Path) -> list[OldGeneration] | None:
    """Return the generations of a run, the oldest first. Return None unless the run has version 1."""
    old = old_record(folder)
    if old is None:
        return None
    try:
        replaced = old_record(folder / REPLACED)
        if replaced is None:
            return _lineage(folder, old)
        generations = _lineage(folder / REPLACED, replaced)
        if old == replaced:  # the fresh fit was stopped before it wrote anything
            return generations
        number = generations[-1].record["number"] + 1
        return [*generations, OldGeneration(folder, RUN.upgraded(old) | {"number": number}, None)]
    except (KeyError, TypeError, AttributeError) as error:
        raise DamagedFile(f"The record of {folder} is damaged ({error!r}). Restore it, or fit again.") from error


def old_record(folder: Path) -> Json | None:
    """Return `run.json`, or its spare copy if it is damaged. Return None unless that has version 1."""
    for name in RECORD_FILES:
        if (folder / name).is_file():
            with suppress(DamagedFile):
                record = RUN.read_as_stored(folder / name)
                return record if record["format_version"] == 1 else None
    return None


def _lineage(folder: Path, old: Json) -> list[OldGeneration]:
    first = _generation(folder, old)
    if old.get("unmeasured"):
        return [_with_scores_of(first, _measured_assessment(folder))]
    served = None
    with suppress(StorageError, KeyError):
        served = POINTER.read_as_stored(folder / "generations" / "served.json")["served"]
    generations = [first]
    numbers = sorted(int(entry.name) for entry in folder.glob("generations/*") if entry.name.isdecimal())
    for number in numbers:
        own_folder = folder / "generations" / str(number)
        record = old_record(own_folder)
        # A refresh exported only what it was about to promote, so any other folder is what a killed one left.
        if record and (record["exported"] or record["gguf_missing"]):
            later = _with_scores_of(_generation(own_folder, record), generations[-1].assessment)
            generations.append(replace(later, rolled_back=served is not None and number > served))
    return generations


def _generation(folder: Path, old: Json) -> OldGeneration:
    can_be_served = old["training"] and (old["evaluated"] or (folder / "model").is_dir())
    return OldGeneration(folder, RUN.upgraded(old), _assessment(folder, old) if can_be_served else None)


def _measured_assessment(final: Path) -> Json | None:
    """Return the assessment of the run that a final run lies in, whether that is upgraded yet or not."""
    if measured := old_record(final.parent):
        return _generation(final.parent, measured).assessment
    with suppress(StorageError):
        return ASSESSMENT.read(final.parent / "generations" / "1" / "assessment.json")
    return None


def _with_scores_of(generation: OldGeneration, earlier: Json | None) -> OldGeneration:
    """A generation that was never tested is taken to be as good as the one that it goes on from."""
    own = generation.assessment
    if own is None or own["scored_with"] or earlier is None:
        return generation
    scores = {key: earlier[key] for key in ("exact_match", "export_exact_match", "export_ran_on", "vetoed", "lines")}
    if generation.record["kind"] == "final":
        scores["validation_loss"] = earlier["validation_loss"]
    return replace(generation, assessment=own | scores | {"inherited": True})


def _assessment(folder: Path, old: Json) -> Json:
    has_threshold = old["evaluated"] or old.get("unmeasured") or old.get("generation", 1) > 1
    served_with = {"blend": old.get("blend", True), "threshold": old["threshold"] if has_threshold else None}
    assessment = {
        "validation_loss": _validation_loss(old),
        "exact_match": None,
        "reply_loss": None,
        "export_exact_match": None,
        "export_ran_on": 0.0,
        "vetoed": False,
        "lines": old["holes"],
        "scored_with": None,
        "inherited": False,
        "tuned": {"blend": True, "threshold": None},
        "base": {"blend": True, "threshold": None},
        "edit_threshold": old["edit_threshold"],
    }
    if old["evaluated"]:
        with suppress(StorageError, KeyError):
            assessment |= _scores(REPORT.read(folder / "report.json"), old)
    assessment["vetoed"] = old["serves"] != "tuned" and assessment["scored_with"] is None
    return assessment | {"tuned" if old["serves"] == "tuned" else "base": served_with}


def _validation_loss(old: Json) -> Json | None:
    """Only a fit was validated on held-out files."""
    if old.get("unmeasured") or old.get("generation", 1) > 1:
        return None
    losses = dict(old["training"]["validations"])
    return {"tuned": losses[old["training"]["best_step"]], "rival": losses[0]}


def _scores(report: Json, old: Json) -> Json:
    systems = report["systems"]
    settings = old["settings"]
    scores: Json = {
        "scored_with": {
            "eval": settings["eval"],
            "dtype": settings["dtype"],
            "seed": settings["seed"],
            "quantization": report["export"]["quantization"],
            "hosted": bool(old["left_remote"]),
        }
    }
    if report["reply_loss"]:
        return scores | {"reply_loss": {"tuned": report["reply_loss"]["difference"], "rival": 0.0}}
    scores["exact_match"] = {
        "tuned": systems["tuned"]["exact_match"],
        "rival": systems["base_retrieval"]["exact_match"],
    }
    if not report["export"]["recommended"]:
        exported = systems["exported"]
        scores["export_exact_match"] = {"tuned": exported["exact_match"], "rival": systems["base"]["exact_match"]}
        scores["export_ran_on"] = exported["ran_on"]
    for key, name in (("tuned", "tuned"), ("base", "base_retrieval")):
        if typing := systems[name]["typing"]:
            scores[key] = {"blend": systems[name]["blend"], "threshold": typing["threshold"]}
    return scores
