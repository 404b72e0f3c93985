"""The sentence model's part, with a stand-in that knows a few synonyms, and once for real."""

import os
import zlib

import numpy as np
import polars as pl
import pytest

from recsys import Recommender, RecsysError, download_text_model
from recsys.items.words import descriptions, interpreter, sentences

SAME = {"undead": "zombies", "yuletide": "christmas"}


class StandIn:
    def __init__(self):
        self.read = []

    def encode(self, texts):
        self.read += texts
        vectors = np.array([sum(map(self.vector, text.lower().split())) for text in texts])
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    def vector(self, word):
        seed = zlib.crc32(SAME.get(word, word).encode())
        return np.random.default_rng(seed).normal(size=sentences.WIDTH)


@pytest.fixture
def encoder(monkeypatch):
    encoder = StandIn()
    for module in (descriptions, interpreter):
        monkeypatch.setattr(module, "installed_encoder", lambda: encoder)
    monkeypatch.setattr(descriptions, "download_text_model", lambda: None)
    return encoder


def test_a_word_that_the_catalogue_lacks_is_taken_for_the_nearest_term(cinema, encoder):
    model = Recommender.fit(cinema[0], items=cinema[1])
    assert not encoder.read
    found = model.understand("undead xyzzy, not yuletide")
    assert [(u["term"], u["wanted"]) for u in found["used"]] == [("zombies", 1), ("christmas", 0)]
    assert found["unknown"] == ["xyzzy"]
    assert all(int(item[1:]) % 4 == 0 for item in model.recommend(n=5, about="undead")["item"])


def test_descriptions_place_a_new_item_and_only_new_ones_are_read_again(cinema, encoder, tmp_path):
    themes = pl.Series(["zombies", "robots", "christmas", "cowboys"] * 40)
    items = cinema[1].select("item", title=themes)
    Recommender.fit(cinema[0], items=items, text=True).save(tmp_path / "model")
    assert sorted(encoder.read) == sorted({*themes})
    encoder.read.clear()
    newer = pl.DataFrame({"item": ["a", "b", "i0"], "title": ["yuletide", "undead", "zombies"]})
    model = Recommender.load(tmp_path / "model").update(items=newer)
    assert encoder.read == ["undead", "yuletide"]
    for user in range(0, 16, 2):
        first = model.recommend(f"u{user}", 1, among=["a", "b"])["item"].item()
        assert first == ("a" if user % 4 == 2 else "b")


def test_without_the_model_nothing_is_fetched_unasked(cinema, encoder, monkeypatch):
    model = Recommender.fit(cinema[0], items=cinema[1], text=True)
    for module in (descriptions, interpreter):
        monkeypatch.setattr(module, "installed_encoder", sentences.installed_encoder)
    monkeypatch.setattr(descriptions, "download_text_model", pytest.fail)
    assert model.understand("undead")["unknown"] == ["undead"]
    assert len(model.update(pl.DataFrame({"user": ["new"], "item": ["i1"]})).users) == 401
    with pytest.raises(RecsysError, match="recsys download text"):
        model.update(items=pl.DataFrame({"item": ["a"], "title": ["Undead"]}))


def test_what_is_missing_is_named(cinema, monkeypatch):
    monkeypatch.setattr(sentences, "find_spec", lambda name: None)
    with pytest.raises(RecsysError, match=r"\[text\]"):
        download_text_model()
    with pytest.raises(RecsysError, match="no titles, tags or descriptions"):
        Recommender.fit(cinema[0], text=True)


@pytest.mark.skipif("RECSYS_TEST_TEXT" not in os.environ, reason="it fetches the sentence model")
def test_the_real_model(cinema):
    folder = download_text_model()
    texts = ["a dog runs in the park", "a puppy is playing outside", "quarterly tax returns"]
    dog, puppy, tax = sentences.installed_encoder().encode(texts)
    assert dog @ puppy > 0.3 + dog @ tax
    model = Recommender.fit(cinema[0], items=cinema[1], text=True)
    assert model.understand("undead")["used"][0]["term"] == "zombies"
    (folder / sentences.NETWORK).write_bytes(b"cut short")
    with pytest.raises(RecsysError, match="damaged"):
        sentences.Encoder(folder)
