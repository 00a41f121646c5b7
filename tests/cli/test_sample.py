import io
import json
import shutil
import signal
import subprocess

import pytest
import scripted
import tiny
import torch
import yaml
from safetensors.torch import load_file

from repotune.core.config.sections import SampleSettings
from repotune.core.engine.conversation import Conversation
from repotune.core.prompt.chat import THINK

GREEDY = ["--mode", "base", "--prompt", "    if total is", "--temperature", "0", "--max-new-tokens", "8"]


def test_base_mode_continues_the_prompt_and_a_seed_repeats(cli, base):
    assert cli("sample", base, *GREEDY)[1].startswith(" None:")
    texts = [cli("sample", base, "--mode", "base", "--prompt", "def", "--seed", seed)[1] for seed in (1, 1, 2)]
    assert texts[0] == texts[1] != texts[2]


@pytest.mark.parametrize(
    ("flags", "opens"), [(["--think"], True), (["--think", "true"], True), (["--think", "false"], False), ([], False)]
)
def test_think_takes_a_value_or_none(cli, base, flags, opens):
    code, out, _ = cli("sample", *flags, base, "--prompt-format", "sft", "--prompt", "Hi", "--max-new-tokens", "3")
    assert (code, out.startswith("<think>\n")) == (0, opens)


def conversation(answer, **settings):
    """Return a conversation whose model gives `answer` to every prompt, and the list that collects the prompts."""
    tokenizer = tiny.new_tokenizer()
    prompts = []
    engine = scripted.reciting(tokenizer, 0, [])
    stream = engine.stream

    def noting(request):
        prompts.append(tokenizer.decode(request.prompt.ids))
        engine.model.decoder.next_token = lambda ids: [*tokenizer.encode(answer), 0][len(ids) - len(request.prompt.ids)]
        return stream(request)

    engine.stream = noting
    return Conversation(engine, SampleSettings(**settings)), prompts


def test_plain_chat_stops_at_the_next_label_and_remembers():
    chat, prompts = conversation(" Hello.\nUser: more", system="Be kind.")
    assert ["".join(chat.reply(text)) for text in ("Hi", "Again")] == ["Hello."] * 2
    assert prompts[1].startswith("System: Be kind.")
    assert prompts[1].endswith("User: Hi\nAssistant: Hello.\nUser: Again\nAssistant:")


@pytest.mark.parametrize(("think", "expected"), [(None, " a\n"), (True, f"{THINK}\n\n a\n")])
def test_base_mode_takes_the_prompt_verbatim(think, expected):
    base, prompts = conversation(" b ", mode="base", think=think)
    assert ("".join(base.reply(" a\n")), prompts) == (" b ", [expected])


@pytest.mark.parametrize("leave", ["/exit\nmore\n", "/quit\nmore\n", ""])
def test_the_repl_clears_and_leaves(cli, base, monkeypatch, leave):
    options = ["--temperature", "0", "--max-new-tokens", "6"]
    once = cli("sample", base, *options, "--prompt", "total")[1]
    monkeypatch.setattr("sys.stdin", io.StringIO("total\n\n/clear\n" + "x" * 2000 + "\ntotal\n" + leave))
    code, out, err = cli("sample", base, *options)
    assert (code, out) == (0, once * 2)
    assert "Shorten it" in err


def test_ctrl_c_leaves_cleanly(base):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    restore = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}  # background jobs inherit it ignored
    with subprocess.Popen(tiny.command("sample", base, "--max-new-tokens", "2"), **pipes, **restore) as process:
        print("Hi", file=process.stdin, flush=True)
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert (process.wait(60), process.stderr.read().strip()) == (0, "")


@pytest.fixture
def bare(base, tmp_path):
    """Write a training checkpoint, with wrapped keys under `model`, and return a function that gives the command.

    That function also writes a YAML config, which names the tokenizer.
    """
    weights = {f"module._orig_mod.{name}": tensor for name, tensor in load_file(base / "model.safetensors").items()}
    torch.save({"model": weights, "step": 9}, tmp_path / "last.pt")
    shutil.copytree(base, tmp_path / "words")
    config = json.loads((base / "config.json").read_text())
    kept = ("hidden_size", "num_hidden_layers", "num_attention_heads", "num_key_value_heads", "intermediate_size")

    def arguments(**changes):
        sizes = {key: config[key] for key in kept} | {"rms_norm_eps": "1e-6"} | changes
        (tmp_path / "c.yaml").write_text(yaml.safe_dump({"model": sizes, "tokenizer": "words"}))
        return ["sample", "--checkpoint", tmp_path / "last.pt", "--config", tmp_path / "c.yaml", *GREEDY]

    return arguments


def test_a_bare_checkpoint_answers_as_its_folder_does(cli, base, bare):
    expected = cli("sample", base, *GREEDY)
    assert cli(*bare()) == expected
    assert cli("sample", "--checkpoint", base / "model.safetensors", *GREEDY) == expected


def test_mismatches_are_named(cli, bare, tmp_path):
    assert "missing (model.layers.2." in cli(*bare(num_hidden_layers=3))[2]
    assert "unexpected (model.layers.1." in cli(*bare(num_hidden_layers=1))[2]
    assert "gate_proj.weight is [96, 64], not [128, 64]" in cli(*bare(intermediate_size=128))[2]
    assert "vocab_size of 999" in cli(*bare(vocab_size=999))[2]
    assert "does not give 'hidden_size'" in cli(*bare(hidden_size=None))[2]
    tiny.new_tokenizer(tiny.MARKERS).save(tmp_path / "larger")
    assert "vocabulary has 405 tokens" in cli(*bare(), "--tokenizer", tmp_path / "larger")[2]
