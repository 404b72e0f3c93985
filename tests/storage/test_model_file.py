import errno
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from recsys import Recommender, RecsysError
from recsys.storage import archive

KEPT = Path(__file__).with_name("model-v1.recsys")


def test_a_version_1_file_opens_whole():
    model = Recommender.load(KEPT)
    expected = json.loads(KEPT.with_suffix(".json").read_text())
    assert len(model.ratings) == model.summary()["ratings"] == expected["ratings"]
    for user, picks in (("u1", expected["trained"]), (None, expected["newcomer"])):
        taste = model.taste(user)
        taste.rate("i0", 5)
        found = taste.recommend(3, explain=True).select(*picks[0])
        assert_frame_equal(found, pl.DataFrame(picks), rel_tol=1e-4)


@given(st.integers(0, KEPT.stat().st_size - 1), st.integers(0, 255))
def test_any_cut_or_altered_byte_is_refused(tmp_path_factory, at, flip):
    content, path = bytearray(KEPT.read_bytes()), tmp_path_factory.mktemp("model") / "m"
    content[at] ^= flip
    path.write_bytes(content if flip else content[:at])
    with pytest.raises(RecsysError, match=r"is damaged|is not a recsys model|format version"):
        Recommender.load(path)


@given(st.binary(max_size=200), st.booleans())
def test_random_bytes_are_refused(tmp_path_factory, content, disguised):
    path = tmp_path_factory.mktemp("model") / "m"
    path.write_bytes(archive.MAGIC * disguised + content)
    with pytest.raises(RecsysError):
        Recommender.load(path)


def test_a_newer_version_says_to_upgrade(film_model, tmp_path, monkeypatch):
    with monkeypatch.context() as future:
        future.setattr(archive, "VERSION", archive.VERSION + 1)
        film_model.save(tmp_path / "m")
    with pytest.raises(RecsysError, match="Upgrade recsys"):
        Recommender.load(tmp_path / "m")


@pytest.mark.parametrize("name", ["ratings.indices", "watch.order", "factors.items", "users"])
def test_wrong_contents_under_a_right_checksum_are_refused(tmp_path, name):
    values, arrays = archive.read(KEPT)
    arrays[name] = arrays[name] + np.int32(1000) if "indices" in name else arrays[name][:-1]
    with (tmp_path / "m").open("wb") as file:
        archive.write(file, values, arrays)
    with pytest.raises(RecsysError, match="damaged"):
        Recommender.load(tmp_path / "m")


def test_only_a_model_is_replaced(film_model, tmp_path):
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(RecsysError, match="is not a model"):
        film_model.save(tmp_path / "notes")
    assert (tmp_path / "notes").read_text() == "mine"


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left")])
def test_an_interruption_or_a_full_disk_leaves_the_earlier_model(
    film_model, tmp_path, monkeypatch, failure
):
    def fail(descriptor):
        raise failure

    (tmp_path / "m").write_bytes(KEPT.read_bytes())
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises((KeyboardInterrupt, RecsysError)):
        film_model.save(tmp_path / "m")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [KEPT.read_bytes()]


WRITER = """
import sys, zlib, polars, recsys
model = recsys.Recommender.load("source")
def pause(*arguments):
    print("writing", flush=True)
    sys.stdin.read()
def frames():
    yield model.items
    pause()
zlib.crc32 = pause
model.save("target") if sys.argv[1] == "target" else recsys.write_table(frames(), sys.argv[1])
"""


@pytest.mark.parametrize("name", ["target", "out.csv", "out.parquet"])
def test_a_writer_killed_part_way_leaves_the_earlier_file(film_model, tmp_path, name):
    film_model.save(tmp_path / "source")
    (tmp_path / name).write_bytes(KEPT.read_bytes())
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", WRITER, name], cwd=tmp_path, **pipes) as writer:
        assert writer.stdout.readline().strip() == b"writing"
        writer.kill()
    assert (tmp_path / name).read_bytes() == KEPT.read_bytes()
    assert "u1" in Recommender.load(tmp_path / name).users
