"""Every backend must meet one contract, and Tinker some more. The real SDK speaks to a stand-in for Tinker."""

import io
import json
import re
import shutil
from importlib.util import find_spec

import pytest
import tiny
import torch
import transformers
import yaml
from llama import check_infill, llama_server
from peft import PeftModel
from safetensors.torch import load_file, save_file
from scores import let_tuning_win

import repotune
from repotune import ConfigError, ModelError, TrainingError
from repotune.app.training import fitting
from repotune.core.config.settings import read_recipe
from repotune.core.corpus.document import Hole
from repotune.core.model.pretrained import load_pretrained
from repotune.core.runs.run import Run

TOKENIZER = tiny.new_tokenizer(tiny.MARKERS)
TRAIN = {"steps": 8, "validations": 2, "weight_decay": 0.01, "clip": 0.5}
QLORA = {"backend": "local", "train": {"quantize": "4bit"}}
QLORA_TOLERANCE = 1e-3
UNSLOTH = {"backend": "unsloth"}


def figures_in(notice):
    """Return the numbers in what a notice says after the service's address."""
    return [int(figure.replace(",", "")) for figure in re.findall(r"\d[\d,]*", notice.rpartition(")")[2])]


def needs(module):
    return pytest.mark.skipif(not find_spec(module), reason=f"needs {module}")


@pytest.fixture(scope="module")
def marked(tmp_path_factory):
    made = tiny.pretrain(tiny.model("qwen3", TOKENIZER.size, initializer_range=0.02), TOKENIZER, steps=60)
    with torch.no_grad():  # so that its markers count as trained
        made.model.embed_tokens.weight[400:].normal_(0, 0.1)
    return tiny.model_folder(tmp_path_factory.mktemp("marked"), tokenizer=TOKENIZER, made=made)


@pytest.fixture
def service(marked, monkeypatch):
    if not find_spec("tinker"):
        yield None
        return
    from stand_in import StandIn

    made = StandIn(marked)
    monkeypatch.setenv("TINKER_BASE_URL", made.url)
    yield made
    made.stop()


@pytest.fixture(scope="module")
def settings(quick, marked):
    def make(backend="tinker", train=None, tinker=None, **changes):
        # Tinker's sampler has neither the blend nor blocks, so answers compare only without them.
        own = {"prompt": {"lead_lines": 1, "blend": False}, "tinker": {"model": "tiny/base"} | (tinker or {})}
        return quick(backend=backend, base=str(marked), attention="full", train=TRAIN | (train or {}), **own | changes)

    return make


@pytest.fixture(scope="module")
def local(repo, settings, tmp_path_factory):
    fitted = repotune.fit(repo, settings("local", eval={"holes": 8}), out=tmp_path_factory.mktemp("local"))
    let_tuning_win(fitted.folder)
    return fitted


@pytest.fixture(scope="module")
def rounded(repo, settings, marked, local, tmp_path_factory):
    """This is a float run on a base that has QLoRA's own 4-bit values, so rounding cannot excuse a difference."""
    quantized = load_pretrained(marked, torch.float32, four_bit_on=tiny.CPU)
    from bitsandbytes.functional import dequantize_4bit  # only now, since `load_pretrained` imports it offline

    model = load_pretrained(marked, torch.float32)
    for name, weight in quantized.named_parameters():
        if hasattr(weight, "quant_state"):
            model.get_parameter(name).data = dequantize_4bit(weight.data, weight.quant_state).float()
    base = tiny.model_folder(tmp_path_factory.mktemp("rounded"), tokenizer=TOKENIZER, made=model)
    fitted = repotune.fit(repo, settings("local", eval={"holes": 1}), base=base, out=tmp_path_factory.mktemp("run"))
    # A backend that ignored `train.quantize` must not pass for one that honours it.
    assert losses_of(fitted) != pytest.approx(losses_of(local), rel=10 * QLORA_TOLERANCE)
    return fitted


def losses_of(fitted):
    return fitted.report["training"]["losses"]


def assert_same_losses(fitted, local):
    ours = fitted.report["training"]
    theirs = local.report["training"]
    assert ours["losses"] == pytest.approx(theirs["losses"], rel=1e-4)
    assert dict(ours["validations"]) == pytest.approx(dict(theirs["validations"]), rel=1e-4)


# Each has its settings, the fixture whose losses it must match, and the tolerance.
BACKENDS = [
    pytest.param({"backend": "local"}, "local", 1e-4, id="local"),
    pytest.param(QLORA, "rounded", QLORA_TOLERANCE, id="qlora", marks=needs("bitsandbytes")),
    pytest.param({"backend": "tinker"}, "local", 1e-4, id="tinker", marks=needs("tinker")),
    pytest.param(UNSLOTH, "local", 0.02, id="unsloth", marks=needs("unsloth")),
    pytest.param(
        UNSLOTH | {"device": "cuda"}, "local", 0.1, id="unsloth-gpu", marks=[needs("unsloth"), pytest.mark.gpu]
    ),
]


@pytest.mark.parametrize(("chosen", "reference", "tolerance"), BACKENDS)
def test_the_contract(repo, settings, marked, service, tmp_path, request, chosen, reference, tolerance):
    """A backend has the same losses, resumes, and ends with an adapter that merges, a verdict and a GGUF file."""
    fitted = repotune.fit(repo, settings(**chosen), out=tmp_path, yes=True)
    losses = losses_of(fitted)
    assert losses == pytest.approx(losses_of(request.getfixturevalue(reference)), rel=tolerance)
    assert fitted.report["training"]["best_step"] > 0
    assert fitted.report["systems"].keys() >= {"base", "base_retrieval", "tuned", "exported"}
    let_tuning_win(tmp_path)
    assert (tmp_path / "model.gguf").is_file()
    load = transformers.AutoModelForCausalLM.from_pretrained
    merged = load(tmp_path / "model")
    adapted = PeftModel.from_pretrained(load(marked), tmp_path / "adapter")
    ids = torch.arange(30)[None]
    torch.testing.assert_close(merged(ids).logits, adapted(ids).logits, atol=1e-4, rtol=1e-4)
    assert not torch.allclose(merged(ids).logits, load(marked)(ids).logits, atol=1e-2)

    for name in ("generations/1/adapter", "checkpoints/step-00000008"):  # as if it had been stopped after step 4
        shutil.rmtree(tmp_path / name)
    (tmp_path / "generations/1/report.json").unlink()
    again = losses_of(repotune.fit(repo, settings(**chosen), out=tmp_path, yes=True))
    assert again[:4] == losses[:4] and again == pytest.approx(losses, rel=1e-3)


@needs("tinker")
def test_final_goes_on_through_tinker_as_it_does_here(repo, settings, local, service, tmp_path):
    shutil.copytree(local.folder, tmp_path / "local")

    def final_of(backend):
        repotune.fit(repo, settings(backend), out=tmp_path / backend, yes=True)
        let_tuning_win(tmp_path / backend)
        fitted = repotune.fit(repo, settings(backend, final=True), out=tmp_path / backend, yes=True)
        return Run.open(fitted.final).fit

    here = final_of("local")
    there = final_of("tinker")
    assert there.training.losses == pytest.approx(here.training.losses, rel=1e-3)
    assert there.record.sampler_path.endswith("tinker-unmeasured") and there.gguf.is_file()


@pytest.mark.parametrize(
    "chosen",
    [
        pytest.param(QLORA, id="qlora", marks=needs("bitsandbytes")),
        pytest.param(UNSLOTH, id="unsloth", marks=needs("unsloth")),
    ],
)
def test_a_base_without_markers_is_taught_them(repo, settings, base, tmp_path, chosen):
    repotune.fit(repo, settings(**chosen, eval={"holes": 1}), base=base, out=tmp_path)
    weights = load_file(tmp_path / "generations/1/adapter/adapter_model.safetensors")
    assert any("trainable_tokens" in name for name in weights)


@needs("unsloth")
def test_unsloth_learns_passages_and_anchors_as_the_local_backend_does(repo, quick, base, tmp_path):
    def losses(backend):
        settings = quick(backend=backend, train=TRAIN | {"anchors_per_window": 1}, eval={"holes": 1})
        return losses_of(repotune.fit(repo, settings, base=base, out=tmp_path / backend))

    assert losses("unsloth") == pytest.approx(losses("local"), rel=0.02)


@pytest.mark.parametrize(
    ("chosen", "message"),
    [
        pytest.param(
            {"backend": "unsloth"},
            r"\.\[unsloth\]",
            marks=pytest.mark.skipif(bool(find_spec("unsloth")), reason="has it"),
        ),
        pytest.param({"train": {"dropout": 0.1}}, "no `train.dropout`", marks=needs("tinker")),
        pytest.param({"devices": 2}, "one process", marks=needs("tinker")),
    ],
)
def test_what_a_backend_lacks_is_said_before_any_work(settings, tmp_path, chosen, message):
    with pytest.raises(ConfigError, match=message):
        repotune.fit(tmp_path / "not even read", settings(**chosen), out=tmp_path / "run")


def test_an_adapter_that_does_not_fit_is_never_merged_as_nothing(local, cli, tmp_path):
    run = shutil.copytree(local.folder, tmp_path / "run", ignore=shutil.ignore_patterns("model"))
    file = run / "generations/1/adapter/adapter_model.safetensors"
    weights = load_file(file)
    save_file({name.replace("layers", "blocks"): tensor for name, tensor in weights.items()}, file)
    (run / "generations/1/adapter/repotune_digests.json").unlink()  # or it would be put back as damaged
    assert "has no place for" in cli("export", run)[2]


def test_the_recipe():
    recipe = read_recipe("tinker")
    assert (recipe.train.tokens, recipe.train.batch_tokens, recipe.train.learning_rate) == (10_000_000, 128_000, 5e-5)
    assert (recipe.seed, recipe.dataset.max_tokens, recipe.dataset.shuffle_buffer) == (42, 20_000, 10_000)


@needs("tinker")
class TestTinker:
    def test_it_rides_out_429_and_5xx_and_resumes_after_a_failed_job_and_a_restart(
        self, repo, settings, local, service, tmp_path
    ):
        service.statuses |= {"forward_backward": [429, 503], "optim_step": [500], "retrieve_future": [502, 429]}
        service.failing_update = 6
        with pytest.raises(TrainingError, match=r"a worker was lost\. Run the same command again"):
            repotune.fit(repo, settings(), out=tmp_path, yes=True)
        service.stop()
        service.start()
        service.tokens.clear()
        notices = []
        assert_same_losses(fitting.fit([repo], settings(out=tmp_path), consent=notices.append), local)
        [(steps, training, validation)] = map(figures_in, notices)  # only what is left to do is billed
        assert (steps, validation) == (4, service.tokens["forward"])
        assert training == pytest.approx(service.tokens["training"], rel=0.3)
        assert service.calls["updates"] == 6 + 4 and service.endings == ["errored", "success"]
        assert not any(service.statuses.values()) and not service.calls["telemetry"]

    def test_it_says_the_bill_and_sends_nothing_without_a_yes(
        self, repo, settings, service, cli, tmp_path, monkeypatch
    ):
        (tmp_path / "c.yaml").write_text(yaml.safe_dump(settings().model_dump(mode="json")))
        command = ("fit", repo, "-c", tmp_path / "c.yaml", "--out", tmp_path / "my run")
        for answer in ("", "n\n"):
            monkeypatch.setattr("sys.stdin", io.StringIO(answer))
            code, _, message = cli(*command)
            assert code == 2 and "will leave this machine" in message and "--yes" in message
        with pytest.raises(ConfigError, match="yes=True"):
            repotune.fit(repo, settings(train={"minutes": 1}), out=tmp_path / "timed")
        assert not service.calls["create_session"] and not service.tokens
        monkeypatch.setattr("sys.stdin", io.StringIO("y\n"))
        code, out, message = cli(*command)
        assert code == 0 and "/sampler_weights/my-run" in out
        assert all(kept["ttl_seconds"] for kept in service.stored.values())  # the model is here, so nothing lasts there
        quoted = re.search(r"about ([\d,]+) training tokens, and validation as ([\d,]+)", message).groups()
        assert [int(figure.replace(",", "")) for figure in quoted] == [
            service.tokens["training"],
            service.tokens["forward"],
        ]
        # The service sums the loss. Adam would hide a wrong scale, but `train.clip` would then mean something else.
        assert sum(sum(example.weights) for example in service.examples["training"]) == pytest.approx(TRAIN["steps"])

    def test_no_secret_is_sent_and_held_out_files_are_learned_only_by_final(self, settings, service, tmp_path):
        """Each side has its own name for one variable, so any passage shows where it is from."""
        key = "ghp_" + "a1B2c3D4e5F6" * 3
        variables = {"train": "total", "validation": "quartz", "test": "zebra"}
        files = {
            f"{side}/{number}.py": f"connect('{key}')\n" + tiny.source(f"{side}{number}", 2).replace("total", variable)
            for side, variable in variables.items()
            for number in range(6)
        }
        rows = ({"prefix": f"login('{key}')\nport_{number} = ", "middle": "1", "suffix": "\n"} for number in range(40))
        paths = [tiny.write_files(tmp_path / "repo", files), tmp_path / "rows.jsonl"]
        paths[1].write_text("\n".join(map(json.dumps, rows)))
        chosen = {
            "corpus": {"validation": ["validation"], "test": ["test"]},
            "prompt": {"lead_lines": 1, "retrieved_tokens": 256},
            "examples": {"retrieval_share": 1, "holes_per_window": 4},
            "train": {"steps": 12},
            "eval": {"holes": 2},
        }

        def sent(kind):
            return "".join(TOKENIZER.decode(example.ids) for example in service.examples[kind])

        def sides_in(text):
            return {side for side, variable in variables.items() if variable in text}

        repotune.fit(paths, settings(**chosen), out=tmp_path / "run", yes=True)
        assert "<|file_sep|>train/" in sent("training")  # retrieval had its chance to bring in a held-out file
        assert sides_in(sent("training")) == {"train"}
        assert sides_in(sent("forward")) - {"train"} == {"validation"}
        assert "connect('REDACTED')" in sent("training") and "login('REDACTED')" in sent("training")
        assert key not in sent("training") + sent("forward")

        let_tuning_win(tmp_path / "run")
        service.examples["training"].clear()
        repotune.fit(paths, settings(**chosen, final=True), out=tmp_path / "run", yes=True)
        own_files = (
            TOKENIZER.decode(example.ids).partition("<|fim_prefix|>")[2] for example in service.examples["training"]
        )
        assert sides_in("".join(own_files)) == {"train", "validation", "test"}

    def test_examples_are_cut_to_the_services_context(self, repo, settings, service, tmp_path):
        service.context = 128
        repotune.fit(repo, settings(train={"steps": 1}, eval={"holes": 1}), out=tmp_path, yes=True)
        assert 120 < max(len(example.ids) for example in service.examples["training"]) <= 128

    def test_the_samplers_prompts_are_cut_to_it_too(self, repo, settings, service, tmp_path):
        service.context = 192
        remote = settings(train={"steps": 1}, eval={"holes": 3}, tinker={"merge": False})
        assert repotune.fit(repo, remote, out=tmp_path, yes=True).report["systems"]["tuned"]["n"] > 0

    def test_timing_for_minutes_leaves_no_trace(self, repo, settings, local, service, tmp_path):
        assert_same_losses(repotune.fit(repo, settings(train={"minutes": 30}), out=tmp_path, yes=True), local)

    def test_its_adapter_with_a_head_ends_as_a_gguf_that_llama_server_runs(
        self, repo, settings, service, program, tmp_path
    ):
        program("llama-server")
        chosen = settings(train={"train_head": True}, export={"quantization": "F16"})
        fitted = repotune.fit(repo, chosen, out=tmp_path, yes=True)
        generation = tmp_path / "generations/1"
        adapter_config = json.loads((generation / "adapter/adapter_config.json").read_text())
        assert "lm_head" in adapter_config["target_modules"]
        completer = repotune.load(generation / "model", dtype="float32").completer
        text = "def f():\n    if total is None:\n"
        with llama_server(fitted.report["export"]["command"]) as client:
            check_infill(client, completer.engine, completer.builder.without_lead(), Hole(text, 24, len(text) - 1))

    def test_a_model_that_stays_there_is_scored_by_its_sampler(self, repo, settings, local, service, tmp_path):
        def only_training(notice):
            if "sampler" in notice:
                raise ConfigError(notice)
            assert "The model will stay there, since `tinker.merge` is off" in notice

        remote = settings(tinker={"merge": False}, eval={"holes": 8}, out=tmp_path)
        with pytest.raises(ConfigError, match="sends held-out code") as refused:
            fitting.fit([repo], remote, consent=only_training)
        assert not service.calls["asample"]
        fitted = repotune.fit(repo, remote, yes=True)
        assert 0 < service.tokens["sampling"] <= figures_in(str(refused.value))[0]
        assert fitted.report["systems"].keys() == {"base", "base_retrieval", "tuned"}
        assert "Left out are the merged model, the GGUF file" in (tmp_path / "report.html").read_text()
        pairs = zip(fitted.report["holes"], local.report["holes"], strict=True)
        same = [there["answers"]["tuned"]["text"] == here["answers"]["tuned"]["text"] for there, here in pairs]
        assert sum(same) >= 0.6 * len(same)  # the rest differ by healing, which the sampler cannot do
        let_tuning_win(tmp_path)
        with pytest.raises(ModelError, match="stays on Tinker"):
            repotune.load(tmp_path)
        billed = service.tokens.copy()
        assert "exported" in repotune.fit(repo, settings(tinker={"merge": True}), out=tmp_path).report["systems"]
        assert service.tokens == billed

    def test_a_base_too_large_for_this_machine_stays_there(self, repo, settings, marked, service, tmp_path):
        huge = shutil.copytree(marked, tmp_path / "huge", ignore=shutil.ignore_patterns("*.safetensors"))
        (huge / "model.safetensors.index.json").write_text('{"metadata": {"total_size": 9e12}, "weight_map": {}}')
        fitted = repotune.fit(
            repo, settings(train={"steps": 1}, eval={"holes": 1}), base=huge, out=tmp_path / "run", yes=True
        )
        assert "9000 GB of weights are too much" in fitted.report["caveats"][-1]

    def test_a_wrong_key_model_or_base_is_said_at_once(self, repo, settings, base, service, tmp_path, monkeypatch):
        with pytest.raises(ModelError, match=r"does not train tiny/retired\. Give --base one of: tiny/base\."):
            repotune.fit(repo, settings(tinker={"model": "tiny/retired"}), out=tmp_path)
        with pytest.raises(ModelError, match="cannot add tokens"):
            repotune.fit(repo, settings(), base=base, out=tmp_path)
        for key in ("tml-wrong", "wrong"):
            monkeypatch.setenv("TINKER_API_KEY", key)
            with pytest.raises(ConfigError, match="TINKER_API_KEY"):
                repotune.fit(repo, settings(), out=tmp_path)
