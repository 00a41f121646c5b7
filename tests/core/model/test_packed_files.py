"""Weights are packed once, and the packed file is never trusted beyond its model."""

import os
import shutil
import stat

import numpy as np
import pytest
import tiny
import torch
from serving import logged

from repotune.core.model import digests, loading
from repotune.core.model.decoders.protocol import Feed
from repotune.core.model.loading import load_model
from repotune.core.model.native.library import usable_builds
from repotune.errors import ModelError

pytestmark = pytest.mark.skipif(not usable_builds(), reason="needs the kernel")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tiny.model_folder(tmp_path / "model", made=tiny.model().to(torch.bfloat16))


def logits_of(folder, precision="auto", mapped=True):
    decoder = load_model(folder, "cpu", precision, mapped=mapped).decoder
    return decoder.forward([Feed(decoder.new_cache(32), range(20), 20)])[0]


def packed():
    return sorted(digests.weights_cache().glob("*.packed"))


def test_a_second_load_reads_none_of_the_weights_and_gives_the_same_logits(folder, monkeypatch):
    expected = logits_of(folder, mapped=False)
    assert not packed()
    assert np.array_equal(logits_of(folder), expected)
    assert stat.S_IMODE(digests.weights_cache().stat().st_mode) == 0o700
    monkeypatch.delattr(loading, "StoredWeights")
    monkeypatch.delattr(digests, "digest_of")
    assert np.array_equal(logits_of(folder), expected)


def test_copies_of_a_model_share_a_file_and_each_precision_has_its_own(folder, tmp_path):
    logits_of(folder)
    logits_of(shutil.copytree(folder, tmp_path / "copy"))
    assert len(packed()) == 1
    assert not np.array_equal(logits_of(folder, "int4"), logits_of(folder))
    assert len(packed()) == 2


def test_new_weights_with_the_old_size_and_date_are_packed_anew_and_the_old_ones_go(folder):
    before = logits_of(folder)
    file = folder / "model.safetensors"
    status = file.stat()
    tiny.model_folder(folder, made=tiny.model(seed=1).to(torch.bfloat16))
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert not np.array_equal(logits_of(folder), before)
    assert len(packed()) == 1


def test_the_weights_of_a_deleted_model_go_when_any_other_is_loaded(folder, undecided):
    logits_of(folder)
    [private] = packed()
    shutil.rmtree(folder)
    logits_of(undecided)
    assert packed() and not private.exists()


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-9], lambda data: data[640:]])
def test_a_file_that_is_cut_short_is_made_again(folder, damage):
    expected = logits_of(folder)
    [file] = packed()
    whole = file.read_bytes()
    file.unlink()
    file.write_bytes(damage(whole))
    assert np.array_equal(logits_of(folder), expected)
    assert file.read_bytes() == whole


def test_without_a_cache_folder_the_model_still_loads(folder, tmp_path):
    (tmp_path / "cache").write_text("a file")
    with logged() as lines:
        assert np.array_equal(logits_of(folder), logits_of(folder, mapped=False))
    assert any("cannot be kept" in line for line in lines)


def test_four_bits_are_refused_where_the_kernel_cannot_run(tmp_path):
    with pytest.raises(ModelError, match=r"int4 weights need the kernel.*gpt2"):
        load_model(tiny.model_folder(tmp_path, "gpt2"), "cpu", "int4")
