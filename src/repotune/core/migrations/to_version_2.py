"""Upgrades of single records from version 1, to which later commits added keys without raising the version."""

import re

from repotune.core.storage import Json


def run(old: Json) -> Json:
    """Return `run.json` as the record of a generation. Its scores go into an assessment, in `run_folder.py`."""
    number = old.get("generation", 1)
    kind = "fit"
    if old.get("unmeasured"):
        kind = "final"
    elif number > 1:
        kind = "refresh"
    settings = old["settings"]
    prompt = {key: value for key, value in settings["prompt"].items() if key != "cursor_context"}
    plan = old["plan"]
    if plan:
        plan = plan | {"layout": layout(plan["layout"])}
    same = ("format", "sources", "base", "fingerprints", "training", "sampler_path", "left_remote")
    return {key: old[key] for key in (*same, "gguf_missing", "exported")} | {
        "number": number,
        "kind": kind,
        "settings": settings | {"prompt": prompt},
        "commit": old.get("commit"),
        "plan": plan,
    }


def layout(old: Json) -> Json:
    """Replace a layout's flags with the name of the format that has the same order of tokens."""
    order = "psm" if old["order"] == "prefix_first" else "spm"
    whole_lead = old.get("whole_lead", False) and order == "spm"
    if old["family"] is None:
        name = "prefix_only"
    elif old.get("cursor_context", False):
        name = "spm_continuous" if whole_lead else order
    else:
        name = "llama_spm_whole_lead" if whole_lead else f"llama_{order}"
    same = ("family", "lead_lines", "prefix_tokens", "suffix_tokens", "retrieved_tokens", "limit")
    return {"format": name, **{key: old[key] for key in same}, "blend": old.get("blend", False)}


def layout_file(old: Json) -> Json:
    return old | {"layout": layout(old["layout"])}


def pointer(old: Json) -> Json:
    """Leave the choice open, so that today's rule makes it."""
    return {"format": old["format"], "choice": None, "published": None, "declined": old["declined"]}


def corpus(old: Json) -> Json:
    """No digests of the files' bytes were kept, so a run goes on from such a snapshot whatever has changed."""
    documents = [{"encoding": "utf-8", "boilerplate": []} | document for document in old["documents"]]
    masked_lines = {(redaction["path"], redaction["line"]) for redaction in old["redactions"]}
    for document in documents:
        document["own_words"] = _own_words(document, masked_lines)
    return old | {"documents": documents, "digests": None}


def _own_words(document: Json, masked_lines: set[tuple[str, int]]) -> list[int]:
    """Return where the word of a mask stands on a line that has no mask."""
    offsets = []
    line_start = 0
    for number, line in enumerate(document["text"].split("\n"), 1):
        if "REDACTED" in line and (document["path"], number) not in masked_lines:
            offsets += [line_start + word.start() for word in re.finditer("REDACTED", line)]
        line_start += len(line) + 1
    return offsets


def tables(old: Json) -> Json:
    """The raw keys of held-out conversations can only be found in the dataset, as `conversations.py` does."""
    return {key: value for key, value in old.items() if key != "fingerprint_is_unmasked"} | {"held_out_raw_keys": []}


def report(old: Json) -> Json:
    """Add the keys that a report lacks. Its numbers stay as they are."""
    new: Json = {
        "folder": "",
        "sources": [],
        "commit": None,
        "date": "",
        "tuned_versus_base": None,
        "reply_loss": None,
    } | old
    new["systems"] = {name: _system(scores) for name, scores in old["systems"].items()}
    new["typing"] = _typing(old["typing"])
    new["export"] = {"recommended": True} | old["export"]
    new["why_served"] = ""
    return new


def _system(old: Json) -> Json:
    new: Json = {"by_slice": {}, "invented_names": None, "ran_on": 0.0, "blend": False, "typing": None} | _scores(old)
    for key in ("by_kind", "by_language", "by_slice"):
        new[key] = {name: _scores(scores) for name, scores in new[key].items()}
    if new["typing"]:
        new["typing"] = _typing(new["typing"])
    return new


def _scores(old: Json) -> Json:
    """Without a count of cursors, each line was scored at one."""
    return {"cursors": old["n"]} | old


def _typing(old: Json) -> Json:
    return old | {"threshold_is_default": False}
