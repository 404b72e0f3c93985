"""The optional sentence model: all-MiniLM-L6-v2 (Reimers and Gurevych, 2019), by ONNX Runtime.

Only `download_text_model` reaches the network.
"""

import os
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path

import numpy as np
import polars as pl

from recsys.compute.slabs import unit_rows
from recsys.compute.threads import parallel, spans
from recsys.errors import RecsysError
from recsys.items.words.english import FILLER, is_english, words_of
from recsys.items.words.vocabulary import Concept, Lexicon
from recsys.storage.home import home_folder

REPOSITORY, REVISION = "Xenova/all-MiniLM-L6-v2", "751bff37182d3f1213fa05d7196b954e230abad9"
TOKENIZER, NETWORK = "tokenizer.json", "onnx/model_quantized.onnx"
WIDTH = 384
MOST_TERMS = 4000
"""The commonest terms are read, which takes a few seconds once."""
LEAST_SIMILARITY = 0.55
"""Unrelated words reach about 0.5."""
NEAREST, NEARLY = 3, 0.85
"""Besides the nearest term, a few more count, if they have this share of its similarity."""
_BATCH = 32


class Encoder:
    """Texts in, unit vectors out. It reads the first 128 tokens of each."""

    def __init__(self, folder: Path) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # else it reports to its makers
        import onnxruntime
        from tokenizers import Tokenizer

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # batches run side by side instead
        try:
            self._tokenizer = Tokenizer.from_file(str(folder / TOKENIZER)).compile()
            self._session = onnxruntime.InferenceSession(str(folder / NETWORK), options)
        except Exception as error:  # neither library's errors have a narrower base
            raise RecsysError(
                f"The sentence model in {folder} is damaged. Delete that folder, and run "
                "`recsys download text`."
            ) from error

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        ids = [self._tokenizer.encode(text, padding=None).ids for text in texts]
        vectors = np.empty((len(ids), WIDTH), np.float32)

        def fill(rows: list[int]) -> None:
            batch = np.array([ids[row] for row in rows], np.int64)
            masks = {"attention_mask": np.ones_like(batch), "token_type_ids": np.zeros_like(batch)}
            vectors[rows] = self._session.run(None, {"input_ids": batch, **masks})[0].mean(axis=1)

        def length(row: int) -> int:
            return len(ids[row])

        # The texts of a batch have one length, so that no time goes on padding.
        groups = ([*rows] for _, rows in groupby(sorted(range(len(ids)), key=length), length))
        parallel(fill, [rows[span] for rows in groups for span in spans(len(rows), _BATCH)])
        return unit_rows(vectors)


class Paraphraser:
    """Takes words that the catalogue lacks for its nearest terms."""

    def __init__(self, vocabulary: Lexicon, encoder: Encoder) -> None:
        self._vocabulary, self._encoder, name = vocabulary, encoder, pl.col("name")
        terms = vocabulary.table.filter(
            ~pl.col("kind").is_in(["name", "author"]), name.str.len_chars() > 2, ~name.is_in(FILLER)
        )
        self._terms = terms.sort("items", descending=True, maintain_order=True).head(MOST_TERMS)
        self._vectors = encoder.encode(self._terms["name"].to_list())

    def concept(self, words: str) -> Concept | None:
        """Return the concept of the terms nearest to some `words`, if any are near."""
        if not all(map(is_english, words_of(words))):  # some term is nearest to any foreign word
            return None
        similarity = self._vectors @ self._encoder.encode([words])[0]
        least = max(LEAST_SIMILARITY, NEARLY * similarity.max(initial=0))
        nearest = np.argsort(-similarity)[:NEAREST]
        nearest = nearest[similarity[nearest] >= least]
        terms = self._terms[nearest].with_columns(sure=similarity[nearest])
        names = {name.lower(): name for name in terms["name"]}
        return self._vocabulary.union(" or ".join(names.values()), terms)


def installed_encoder() -> Encoder | None:
    """The sentence model, if the `text` extra is installed and the model has been fetched."""
    return _encoder(_folder()) if _is_fetched() and _has_extra() else None


def download_text_model() -> Path:
    """Fetch the sentence model, 23 MB, unless it is here already, and return its folder.

    From then on, requests may use words that the catalogue does not have.
    """
    if not _has_extra():
        raise RecsysError(
            'The sentence model needs ONNX Runtime. In the checkout, run: pip install ".[text]"'
        )
    if not _is_fetched():
        from huggingface_hub import hf_hub_download

        try:
            for name in (TOKENIZER, NETWORK):
                hf_hub_download(REPOSITORY, name, revision=REVISION, local_dir=_folder())
        except Exception as error:  # it passes on those of its HTTP client
            raise RecsysError(
                f"Could not fetch {REPOSITORY} from Hugging Face ({type(error).__name__}). Check "
                f"the connection, or copy its {TOKENIZER} and {NETWORK} into {_folder()}."
            ) from error
    return _folder()


_encoder = cache(Encoder)


def _folder() -> Path:
    return home_folder() / "text" / REVISION[:12]


def _is_fetched() -> bool:
    return all((_folder() / name).is_file() for name in (TOKENIZER, NETWORK))


def _has_extra() -> bool:
    return all(map(find_spec, ("onnxruntime", "tokenizers", "huggingface_hub")))
