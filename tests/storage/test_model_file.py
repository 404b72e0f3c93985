import errno
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from recsys import Recommender, RecsysError, load_ratings
from recsys.model.trained import entries_of
from recsys.storage import archive, mapping
from tests.planted import films

KEPT = Path(__file__).with_name("model-v1.recsys")


@pytest.mark.parametrize("kept", sorted(KEPT.parent.glob("model-v*.recsys")), ids=lambda p: p.stem)
def test_a_file_of_each_format_opens_whole(kept, tmp_path):
    """Beside each is what the release that wrote it answered."""
    expected, old = json.loads(kept.with_suffix(".json").read_text()), Recommender.load(kept)
    old.save(tmp_path / "again")
    for model in (old, Recommender.load(tmp_path / "again")):
        assert model.summary().items() >= expected["summary"].items()
        assert model.events.frame()["user", "item", "rating"].rows() == [
            *map(tuple, expected["ratings"])
        ]
        assert model.items["title"].to_list() == expected["titles"]
        pairs = pl.DataFrame(expected["pairs"])
        assert_frame_equal(model.predict(pairs["user", "item"]), pairs, abs_tol=1e-5)
        taste, guesses = model.taste(), pl.DataFrame(expected["newcomer"])
        taste.rate_many({"i0": 5, "i1": 1})
        assert_frame_equal(taste.predict(guesses["item"]), guesses, abs_tol=1e-5)
        assert model.recommend("u1", 3, explain=True)["genres"].to_list()[0] == ["Horror"]
    assert "new" in old.update(pl.DataFrame({"user": "new", "item": "i0", "rating": 5})).users


def test_what_an_earlier_format_took_for_choices_is_counted_again():
    """Everyone but u0 was shown a banner, with which 0.2.0 led u0's list."""
    model = Recommender.load(KEPT.with_name("shown-v2.recsys"))
    assert len(model.events) == 35
    assert model.recommend("u0")["item"].to_list().index("banner") == 4


def test_an_entry_that_a_file_lacks_takes_its_default(film_model, tmp_path):
    entries = entries_of(film_model._model)
    del entries["ratings.factors.newcomer.noise_strength"]
    with (tmp_path / "m").open("wb") as file:
        archive.write(file, entries | {"interactions.of_a_later_release": 1})
    assert_frame_equal(Recommender.load(tmp_path / "m").recommend("u0"), film_model.recommend("u0"))


def test_every_row_and_column_survives(tmp_path):
    rows = {
        "user": [*"aaabbc"] * 3,
        "item": [*"xxyxzz", *"uvwuvw", *"wvuyyx"],
        "rating": [1, 4, None, 2, None, 5] + [3, 4, 2] * 4,
        "timestamp": [1_600_000_000 + at if at % 7 else None for at in range(18)],
        "quantity": range(1, 19),
        "event": ["view", "purchase", None] * 6,
    }
    items = pl.DataFrame(
        {"item": [*"uvwxyz"], "title": [*"UVWXYZ"], "price": 1.5, "sold out": True}
    )
    events = load_ratings(pl.DataFrame(rows), items=items, weight_column="quantity")
    Recommender.fit(events).save(tmp_path / "m")
    kept = Recommender.load(tmp_path / "m").events
    assert_frame_equal(kept.frame(), events.frame())
    assert kept.frame().count().row(0) == (18, 18, 16, 15, 18, 12)
    assert_frame_equal(kept.items[items.columns], items)


def test_a_model_is_as_private_as_its_events(tmp_path):
    def mode_after(source_mode):
        (tmp_path / "r.csv").chmod(source_mode)
        Recommender.fit(tmp_path / "r.csv", rank=1, ranking=False).save(tmp_path / "m")
        return (tmp_path / "m").stat().st_mode & 0o777

    films(40, 20)[0].write_csv(tmp_path / "r.csv")
    assert mode_after(0o644) == (tmp_path / "r.csv").stat().st_mode & 0o777
    assert mode_after(0o600) == 0o600
    (tmp_path / "m").chmod(0o640)
    assert mode_after(0o600) == 0o640
    Recommender.load(tmp_path / "m").save(tmp_path / "copy")
    assert (tmp_path / "copy").stat().st_mode & 0o777 == 0o600


@pytest.fixture(params=["read", "mapped"])
def mapped(request, monkeypatch):
    """Whether even a small file is mapped."""
    if request.param == "mapped":
        if sys.platform != "linux":
            pytest.skip("Only Linux has leases.")
        monkeypatch.setattr(mapping, "_LEAST_MAPPED", 1)
    return request.param == "mapped"


def is_mapped(path):
    return any(str(path) in each.path for each in psutil.Process().memory_maps())


@pytest.mark.parametrize("fate", ["emptied", "copied over", "replaced", "removed"])
def test_a_loaded_model_outlives_its_file(film_model, tmp_path, mapped, fate):
    film_model.save(path := tmp_path / "m")
    loaded = Recommender.load(path)
    assert not mapped or is_mapped(path)
    if fate == "emptied":
        path.write_bytes(b"")
    elif fate == "copied over":
        subprocess.run(["cp", KEPT, path], check=True, timeout=30)
    elif fate == "replaced":
        loaded.erase("u0").save(path)
    else:
        path.unlink()
    assert_frame_equal(loaded.recommend("u0"), film_model.recommend("u0"))
    assert_frame_equal(loaded.events.frame(), film_model.events.frame())


def test_a_large_models_packed_signals_are_read_from_its_file(film_model, tmp_path, monkeypatch):
    monkeypatch.setattr("recsys.model.model_file._MANY_ITEMS", 0)
    monkeypatch.setattr("recsys.model.model_file._MANY_EVENTS", 0)
    film_model.save(tmp_path / "m")
    loaded, wanted = Recommender.load(tmp_path / "m"), film_model.recommend("u0")
    assert not loaded._model.interactions.scorer.large_arrays.values.flags.writeable
    assert_frame_equal(loaded.recommend("u0"), wanted)
    with archive.opened(tmp_path / "m") as (_, entries), (tmp_path / "other").open("wb") as file:
        archive.write(
            file, entries | {"packed.layout": 0, "packed.values": -entries["packed.values"]}
        )
    assert_frame_equal(Recommender.load(tmp_path / "other").recommend("u0"), wanted)


def test_a_file_that_is_open_for_writing_is_read_whole(film_model, tmp_path, mapped):
    film_model.save(path := tmp_path / "m")
    with path.open("r+b") as file:
        loaded = Recommender.load(path)
        file.truncate(0)
    assert_frame_equal(loaded.events.frame(), film_model.events.frame())


def test_damage_is_found_in_any_part_of_a_long_file(tmp_path, mapped, monkeypatch):
    monkeypatch.setattr(archive, "_CHECKED_AT_ONCE", 1000)
    Recommender.load(KEPT)
    for at in (999, 1000, 20_000, -5):
        content = bytearray(KEPT.read_bytes())
        content[at] ^= 1
        (path := tmp_path / str(at)).write_bytes(content)
        with pytest.raises(RecsysError, match="checksum"):
            Recommender.load(path)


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


@pytest.mark.parametrize(
    "name",
    [
        "events.items",
        "events.times",
        "interactions.order",
        "ratings.factors.items",
        "users",
    ],
)
def test_wrong_contents_under_a_right_checksum_are_refused(film_model, tmp_path, name):
    entries = entries_of(film_model._model)
    entries[name] = entries[name] + np.int32(1000) if name == "events.items" else entries[name][:-1]
    with (tmp_path / "m").open("wb") as file:
        archive.write(file, entries)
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
