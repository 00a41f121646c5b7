"""Seeded secrets are planted in a repository, and then looked for in everything that is made from it."""

import gc
import gzip
import html
import string
from contextlib import closing
from random import Random
from types import FunctionType, ModuleType

import numpy as np
import pytest
import tiny
from serving import running

import repotune
from repotune.app.serving.front_ends import open_service
from repotune.core.corpus.secrets import names, repeats
from repotune.core.prompt.tokenizer import Tokenizer

FORMS = [
    (".py", 'DB_PASSWORD = "{}"'),
    (".py", 'engine = open_engine("postgres://app:{}@db/shop")'),
    (".py", 'server.login("app", "{}")'),
    (".java", 'class A {{ void f() {{ source.setPassword("{}"); }} }}'),
    (".go", 'package a\nvar options = Options{{Password: "{}"}}'),
    (".php", "define('DB_PASSWORD', '{}');"),
    (".sh", "export PGPASSWORD={}"),
    (".yaml", "- name: DB_PASSWORD\n  value: {}"),
    (".properties", "db.password={}"),
    (".json", '{{"client_secret": "{}"}}'),
]
BARE_FORMS = ['connect(host, "{}")', "# it was {} last year", 'label = "first\\n{}"']
ORDINARY = "Good morning to you all"
"""This value is planted with no credential's name anywhere, to show that each search can find a value."""


def made_up(random):
    if random.random() < 0.5:
        return "".join(random.choices(string.ascii_letters + string.digits * 2, k=random.randrange(20, 40)))
    word = "".join(random.choices(string.ascii_lowercase, k=6)).title()
    return f"{word}{random.choice('!#&+^')}{random.choice(['Leaf', 'Bark'])}{random.randrange(10, 99)}"


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    """Return the repository, and by each planted value, the text that comes before it on its line."""
    random = Random(0)
    files = {}
    leads = {}
    for number, (extension, form) in enumerate(FORMS * 3):
        value = made_up(random)
        leads[value] = form.format(value).partition(value)[0]
        named = form.format(value) + "\n"
        bare = random.choice(BARE_FORMS).format(value)
        if extension == ".py":
            named += tiny.source(50 + number, 2)
        files[f"conf/part_{number}{extension}"] = named
        files[f"app/module_{number}.py"] = f'{bare}\ngreet("{ORDINARY}")\n' + tiny.source(number, 3)
    return tiny.write_files(tmp_path_factory.mktemp("planted"), files), leads


@pytest.fixture(scope="module")
def run(planted, base, quick, tmp_path_factory):
    settings = quick(train={"steps": 12}, eval={"holes": 24})
    return repotune.fit(planted[0], settings, base=base, out=tmp_path_factory.mktemp("runs") / "run").folder


def as_text(array, tokenizer):
    if array.dtype.kind not in "iu":
        return str(array.tolist()) if array.dtype.kind in "SUO" else ""
    ids = [token for token in array.ravel().tolist() if 0 <= token < tokenizer.size]
    return tokenizer.decode(ids) + array.tobytes().decode("latin-1")


def stored_text(file, tokenizer):
    if file.suffix == ".npz":
        with np.load(file) as arrays:
            return "\n".join(as_text(array, tokenizer) for array in arrays.values())
    data = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
    text = data.decode("latin-1").replace("\\u0026", "&")
    return text + html.unescape(text) if file.suffix == ".html" else text


def text_in_memory(root, tokenizer):
    """Return every string, and every run of token ids, that an object holds on to."""
    texts = []
    seen = {}  # by id; holding each object keeps its id from being used again
    waiting = [root]
    while waiting:
        held = waiting.pop()
        if id(held) in seen or isinstance(held, type | ModuleType | FunctionType):
            continue
        seen[id(held)] = held
        if isinstance(held, str):
            texts.append(held)
        elif isinstance(held, bytes):
            texts.append(held.decode("latin-1"))
        elif isinstance(held, np.ndarray):
            texts.append(as_text(held, tokenizer))
        elif isinstance(held, list | tuple) and held and all(type(item) is int for item in held):
            texts.append(as_text(np.array(held), tokenizer))
        elif isinstance(held, dict):
            waiting += [*held, *held.values()]
        else:
            waiting += gc.get_referents(held)
    return "\n".join(texts)


def survivors(values, text):
    return [value for value in values if value in text]


def test_no_file_of_the_run_holds_one(planted, run):
    tokenizer = Tokenizer.load(run / "model")
    texts = {file: stored_text(file, tokenizer) for file in run.rglob("*") if file.is_file()}
    assert survivors(planted[1], "\n".join(texts.values())) == []
    assert {".gz", ".npz"} <= {file.suffix for file, text in texts.items() if ORDINARY in text}
    assert ".html" in {file.suffix for file in texts}


def test_a_loaded_run_neither_holds_nor_suggests_one(planted, run):
    model = repotune.load(run, device="cpu")
    held = text_in_memory(model, model.completer.engine.tokenizer)
    assert ORDINARY in held
    suggestions = [lead + model.complete(lead, max_tokens=40).text for lead in planted[1].values()]
    assert survivors(planted[1], "\n".join([held, *suggestions])) == []


def test_a_server_that_follows_the_repository_neither_holds_nor_suggests_one(planted, run, quick):
    root, leads = planted
    with closing(open_service(str(run), [root], quick(serve={"threshold": 0}))) as service:
        assert service.watcher.ready.wait(60)
        assert len(service.model.index.paths) == 2 * len(leads)  # the run's own index lacks the held-out files
        module_caches = [names.suspicion_of, repeats._index]
        held = text_in_memory([service, module_caches], service.engine.tokenizer)
        with running(service) as client:
            requests = [{"input_prefix": lead, "input_suffix": "", "n_predict": 40} for lead in leads.values()]
            replies = [client.post("/infill", json=request).raise_for_status().text for request in requests]
    assert ORDINARY in held
    assert survivors(leads, "\n".join([held, *replies])) == []
