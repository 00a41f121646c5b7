"""Each marker family on a tiny model, beside the real llama-server."""

import json
from dataclasses import replace

import pytest
import tiny
from llama import GREEDY, infill, llama_server

from repotune.core.corpus.document import Hole
from repotune.core.prompt.builder import PromptBuilder
from repotune.core.prompt.context.snippets import Snippet
from repotune.core.prompt.families import FAMILIES, find_family, markers_of, stop_ids
from repotune.core.prompt.formats import fim_format
from repotune.core.prompt.layout import Layout
from repotune.core.prompt.tokenizer import Tokenizer
from repotune.core.prompt.window import Window
from repotune.export.gguf_file import write_gguf
from repotune.export.launch import llama_server_command

HOLE = Hole.at_cursor("import logging\n\ntotal = database", "\nreturn total\n")
SNIPPETS = (Snippet("a.py", "x = 1\n"),)
BY_NAME = {family.name: family for family in FAMILIES}


def spellings(family):
    named = (family.prefix, family.suffix, family.middle, family.end, family.repository, family.file, family.sign)
    return [*dict.fromkeys(filter(None, named))]


def layout_of(family):
    return Layout(fim_format(family.order), family.name, 0, 200, 100, 100, 2048).as_in_llama_server()


@pytest.mark.parametrize("family", [family for family in FAMILIES if family.middle], ids=lambda family: family.name)
def test_llama_server_builds_our_prompt_and_stops_where_we_do(tmp_path, program, family):
    """Codestral has no middle marker, without which llama-server has no /infill."""
    program("llama-server")
    tokenizer = tiny.new_tokenizer(spellings(family))
    assert find_family(tokenizer, family.name) == family
    markers = markers_of(tokenizer, family)
    folder = tiny.model_folder(tmp_path, tokenizer=tokenizer, max_position_embeddings=2048)
    write_gguf(folder, tmp_path / "m.gguf", "F16", markers, "tiny")
    with llama_server(llama_server_command(tmp_path / "m.gguf", layout_of(family))) as client:
        ascii_only = [[70, 100]]  # the server refuses to reply with the broken UTF-8 that a random model writes
        infill(client, PromptBuilder(tokenizer, layout_of(family)), HOLE, SNIPPETS, logit_bias=ascii_only)

        def stops_at(token):
            forced = {"prompt": [5, 6], "logit_bias": [[token, 100]]}
            return client.post("/completion", json=GREEDY | forced | {"n_predict": 2}).json()["stop_type"] == "eos"

        theirs = {token for token in (*stop_ids(tokenizer), 70) if stops_at(token)}
    assert theirs == stop_ids(tokenizer) - {markers.prefix, markers.suffix, markers.middle}


def test_codellama_stops_at_an_end_that_is_an_ordinary_token():
    spec = json.loads(json.dumps(tiny.new_tokenizer().spec))
    spec["model"]["vocab"] |= {
        spelling: 400 + number for number, spelling in enumerate(spellings(BY_NAME["codellama"]))
    }
    tokenizer = Tokenizer(spec, {"eos_token": tiny.END})
    assert tokenizer.id_of("▁<EOT>") in stop_ids(tokenizer)


def test_codegemma_starts_with_bos_and_writes_html():
    family = BY_NAME["codegemma"]
    tokenizer = tiny.new_tokenizer(
        [*spellings(family), "<bos>"], ["<td>", "</b>"], bos_token="<bos>", add_bos_token=True
    )
    prompt = PromptBuilder(tokenizer, replace(layout_of(family), lead_lines=1)).prompt(HOLE, 8, Window(0, SNIPPETS))
    assert tokenizer.decode(prompt.ids).startswith("<bos>\n\n--- snippet")
    assert tokenizer.encode("<td></b>") == [tokenizer.id_of("<td>"), tokenizer.id_of("</b>")]
    assert stop_ids(tokenizer).isdisjoint(tokenizer.encode("<td></b>"))


def test_a_renamed_mellum_is_known_by_its_vocabulary(monkeypatch):
    tokenizer = tiny.new_tokenizer(spellings(BY_NAME["mellum"]))
    assert find_family(tokenizer, "renamed").order == "prefix_first"
    monkeypatch.setattr(tokenizer, "size", 98_304)
    assert find_family(tokenizer, "renamed").order == "suffix_first"
