"""A base is prompted as it was trained: with real paths, and in a chat format whose tokens it has seen."""

import json

import pytest
import tiny

import repotune
from repotune.app.serving.loading import open_conversation
from repotune.core.corpus.document import Hole
from repotune.core.model.folders import TRAINED_LENGTH
from repotune.core.prompt.formats import PSM
from repotune.core.prompt.layout import Layout
from repotune.core.runs.layouts import has_seen_paths, save_layout
from repotune.core.runs.opening import layout_of_base
from repotune.core.runs.run import Run

TEMPLATE = "{% if tools %}<|tools|>{% endif %}" + tiny.CHAT_TEMPLATE
CHATTY = tiny.new_tokenizer(["<|tools|>", "<|im_start|>", "<|im_end|>"], chat_template=TEMPLATE)


def header_of(name):
    builder = repotune.load(name).completer.builder
    prompt = builder.prompt(Hole.at_cursor("a = ", "", "shop/cart.py"), 8)
    return builder.tokenizer.decode(prompt.ids).partition("<|fim_prefix|>")[0].rpartition("<|file_sep|>")[2]


@pytest.mark.parametrize(("untrained", "style"), [("<|im_end|>", "plain"), ("<|tools|>", None)])
def test_a_template_is_used_only_if_the_tokens_of_a_turn_were_trained(tmp_path, untrained, style):
    made = tiny.model(rows=CHATTY.size)
    made.get_input_embeddings().weight.data[CHATTY.id_of(untrained)] = 0
    base = tiny.model_folder(tmp_path, tokenizer=CHATTY, made=made)
    assert repotune.load(base).chat_style == style
    for asked, expected in ((None, style or "template"), ("template", "template")):
        settings = repotune.Settings(sample={"mode": "chat", "prompt_format": asked})
        assert open_conversation(str(base), None, None, None, settings)._chat.style == expected


def test_a_base_with_its_own_fim_is_given_the_path_and_weights_that_never_saw_one_are_not(tmp_path, repo, quick):
    base = tiny.model_folder(tmp_path / "base", tokenizer=tiny.new_tokenizer(tiny.MARKERS))
    assert header_of(base) == "shop/cart.py\n"
    settings = quick(base=str(base), train={"steps": 1}, eval={"holes": 1}, prompt={"retrieved_tokens": 0})
    generation = Run.open(repotune.fit(repo, settings, out=tmp_path / "run").folder).fit
    assert header_of(generation.folder) == "shop/cart.py\n" and layout_of_base(generation).format.always_names_file

    save_layout(Layout(PSM, "qwen", 1, 64, 16, 0, 256), generation.model)
    assert header_of(generation.model) == "filename\n" and not has_seen_paths(generation.model)
    config = base / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {TRAINED_LENGTH: 256}))
    assert header_of(base) == "filename\n" and not has_seen_paths(base)
