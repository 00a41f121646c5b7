"""The exported file is read back, and run in the real llama-server."""

import shlex
from dataclasses import replace

import gguf
import pytest
import tiny
import torch
from llama import GREEDY, check_infill, infill, llama_server

from repotune.core.corpus.document import Hole
from repotune.core.engine.engine import Engine
from repotune.core.engine.generation import Request
from repotune.core.model.config import parse_config
from repotune.core.model.folders import read_hf_config
from repotune.core.model.loading import load_model
from repotune.core.model.tensors import read_weights
from repotune.core.prompt.builder import Prompt, PromptBuilder
from repotune.core.prompt.context.snippets import Snippet
from repotune.core.prompt.families import QWEN, markers_of, stop_ids
from repotune.core.prompt.formats import LLAMA_PSM, LLAMA_SPM
from repotune.core.prompt.layout import Layout
from repotune.core.prompt.tokenizer import Tokenizer
from repotune.core.runs.run import Run
from repotune.export.gguf_file import GgufWeights, why_no_gguf, write_gguf
from repotune.export.launch import llama_server_command, modelfile

LAYOUT = Layout(LLAMA_PSM, "qwen", 0, 200, 100, 100, 2048)


def layout_in(order):
    return replace(LAYOUT, format=LLAMA_PSM if order == "prefix_first" else LLAMA_SPM)


def export(folder, quantization="F16"):
    write_gguf(folder, folder / "m.gguf", quantization, markers_of(Tokenizer.load(folder), QWEN), "tiny")
    return folder / "m.gguf"


@pytest.mark.parametrize(
    ("architecture", "pattern", "order", "changes"),
    [
        ("llama", "smollm", "suffix_first", {}),
        (
            "llama",
            "qwen2",
            "prefix_first",
            {"rope_parameters": {"rope_type": "linear", "rope_theta": 1e4, "factor": 4.0}},
        ),
        ("qwen2", "qwen2", "prefix_first", {"tie_word_embeddings": False, "head_dim": 16}),
        ("qwen3", "qwen2", "suffix_first", {"intermediate_size": 88}),
    ],
)
def test_llama_server_has_our_ids_and_our_greedy_output(tmp_path, program, architecture, pattern, order, changes):
    program("llama-server")
    tokenizer = tiny.new_tokenizer(tiny.MARKERS, pattern=pattern)
    made = tiny.model(architecture, tokenizer.size, max_position_embeddings=2048, **changes)
    folder = tiny.model_folder(tmp_path, tokenizer=tokenizer, made=tiny.pretrain(made, tokenizer, 30))
    layout = layout_in(order)
    engine = Engine(load_model(folder, tiny.CPU, "float32"))
    with llama_server(llama_server_command(export(folder), layout)) as client:
        for text in [
            "a\n\n\tb = 12345  # é",
            's = "雪🙂"\n    \n  x',
            " ".join([tiny.END, *tiny.MARKERS]),
            tiny.source(7),
        ]:
            reply = client.post("/tokenize", json={"content": text, "parse_special": False})
            assert reply.json()["tokens"] == tokenizer.encode(text)
        hole = Hole.at_cursor("a\n\n\tb = 12345  # é\n    total = database", "\n    return total\n")
        snippets = (Snippet("a.py", "import logging\n"), Snippet("b.py", "x = 1\n"))
        assert len(set(check_infill(client, engine, PromptBuilder(tokenizer, layout), hole, snippets).tokens)) > 3


def test_a_fitted_run_answers_infill_as_we_do(fitted, program):
    program("llama-server")
    run = Run.open(fitted.folder).fit
    engine = Engine(load_model(run.model, tiny.CPU, "float32"))
    builder = PromptBuilder(engine.tokenizer, run.plan.layout.as_in_llama_server())
    with llama_server(fitted.report["export"]["command"]) as client:
        hole = Hole.at_cursor("def load_user(order, limit=3):\n    total = database", "\n    if total is None:\n")
        prompt, reply = infill(client, builder, hole)
    tokens = reply["tokens"]
    logits = engine.logits([*prompt.ids, *tokens[:-1]], len(tokens))
    assert reply["content"]
    assert (logits.max(1) - logits[range(len(tokens)), tokens]).max() < 0.2  # Q8_0 may break a near tie the other way


def test_both_end_tokens_stop_here_and_after_export(tmp_path, program):
    tokenizer = tiny.new_tokenizer([*tiny.MARKERS, "<done>"])
    other_end = tokenizer.id_of("<done>")
    model = tiny.model(rows=tokenizer.size, tie_word_embeddings=False)
    model.config.eos_token_id = model.generation_config.eos_token_id = other_end
    head = model.lm_head.weight.data
    prompts = {0: [5, 6], other_end: [70, 80]}
    for end, ids in prompts.items():  # each prompt is made to end at once, with its own end token
        head[end] = model.model(torch.tensor([ids])).last_hidden_state[0, -1].detach()
    folder = tiny.model_folder(tmp_path, tokenizer=tokenizer, made=model)
    engine = Engine(load_model(folder, tiny.CPU, "float32"))
    for ids in prompts.values():
        generation = engine.generate(Request(Prompt(tuple(ids)), 5))
        assert (generation.tokens, generation.reason) == ([], "stop")
    program("llama-server")
    with llama_server(llama_server_command(export(folder), replace(LAYOUT, limit=512))) as client:
        for end, ids in prompts.items():
            reply = client.post("/completion", json={"prompt": ids} | GREEDY).json()
            assert (reply["tokens"], reply["stop_type"]) == ([end], "eos")


def test_llama_server_answers_however_many_chunks_an_editor_sends(tmp_path, program):
    program("llama-server")
    folder = tiny.model_folder(tmp_path, tokenizer=tiny.new_tokenizer(tiny.MARKERS))
    code = tiny.source(0, 40)
    request = {"input_prefix": code, "input_suffix": code, "input_extra": [{"filename": "a.py", "text": code}] * 4}
    with llama_server(llama_server_command(export(folder), replace(LAYOUT, limit=512))) as client:
        # Left to itself, the random model writes bytes that are no text.
        reply = client.post("/infill", json=request | GREEDY | {"grammar": 'root ::= "a"'})
    assert reply.status_code == 200, reply.text


@pytest.mark.parametrize(("quantization", "error"), [("F16", 1e-3), ("Q8_0", 0.01), ("Q4_0", 0.12), ("Q4_K_M", 0.12)])
def test_the_weights_read_back_within_their_precision(tmp_path, program, quantization, error):
    if "K" in quantization:
        program("llama-quantize")
    folder = tiny.model_folder(
        tmp_path, tokenizer=tiny.new_tokenizer(tiny.MARKERS), hidden_size=256, intermediate_size=256
    )
    file = export(folder, quantization)
    ours = read_weights(folder)
    theirs = GgufWeights(file, parse_config(read_hf_config(folder)))
    assert ours.keys() == theirs.keys()
    assert max((theirs[name] - weight).norm() / weight.norm() for name, weight in ours.items()) < error
    assert quantization.removesuffix("_M") in {tensor.tensor_type.name for tensor in gguf.GGUFReader(file).tensors}


def test_spare_rows_pad_the_token_list(tmp_path):
    folder = tiny.model_folder(tmp_path, tokenizer=tiny.new_tokenizer(tiny.MARKERS[:3], size=300), rows=320)
    tokens = gguf.GGUFReader(export(folder)).fields["tokenizer.ggml.tokens"].contents()
    assert (len(tokens), tokens[302], tokens[303]) == (320, "<|fim_middle|>", "[PAD303]")


@pytest.mark.parametrize(("template", "kept"), [("{{ messages }}", True), ("<think>{{ messages }}", False)])
def test_no_chat_template_outbids_the_modelfiles_in_ollama(tmp_path, template, kept):
    folder = tiny.model_folder(tmp_path, tokenizer=tiny.new_tokenizer(tiny.MARKERS, chat_template=template))
    assert ("tokenizer.chat_template" in gguf.GGUFReader(export(folder)).fields) == kept


def test_what_gguf_cannot_hold_has_a_reason(tmp_path):
    assert "pattern" in why_no_gguf(tiny.model_folder(tmp_path / "a", tokenizer=tiny.new_tokenizer(pattern="custom")))
    assert "gpt2" in why_no_gguf(tiny.model_folder(tmp_path / "b", "gpt2"))


@pytest.mark.parametrize(
    ("order", "body"),
    [
        ("prefix_first", "<|fim_prefix|>{{ .Prompt }}<|fim_suffix|>{{ .Suffix }}<|fim_middle|>"),
        ("suffix_first", "<|fim_suffix|>{{ .Suffix }}<|fim_prefix|>{{ .Prompt }}<|fim_middle|>"),
    ],
)
def test_the_modelfile_and_the_command_follow_the_trained_order(tmp_path, order, body):
    tokenizer = tiny.new_tokenizer(tiny.MARKERS)
    layout = layout_in(order)
    text = modelfile(tmp_path / "m.gguf", PromptBuilder(tokenizer, layout))
    assert body + "{{ else }}{{ .Prompt }}{{ end }}" in text.replace('template "code" ', "")
    assert all(f'PARAMETER stop "{tokenizer.spelling(token)}"' in text for token in stop_ids(tokenizer))
    command = shlex.split(llama_server_command(tmp_path / "it's; here.gguf", layout))
    assert (command[2], "--spm-infill" in command) == (str(tmp_path / "it's; here.gguf"), order == "suffix_first")
