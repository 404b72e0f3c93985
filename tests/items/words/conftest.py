import numpy as np
import polars as pl
import pytest
from scipy.sparse import csr_array

from recsys import Recommender
from tests.planted import frame_of

THEMES = ("zombies", "time travel", "christmas", "black and white")


@pytest.fixture(scope="session")
def cinema():
    """Events and 160 films. Film j has theme j % 4, but only the first 32 are tagged with it.

    User u keeps to theme u % 4, and to the genre of u // 4. Nobody has seen the last eight.
    """
    rng, users, films = np.random.default_rng(0), np.arange(400), np.arange(160)
    theme = users[:, None] % 4 == films % 4
    genre = users[:, None] // 4 % 2 == films // 4 % 2
    seen = rng.random(theme.shape) < (0.03 + 0.3 * theme) * (0.3 + 1.2 * genre)
    seen[:, -8:] = False
    titles = {0: "Shaun of the Dead", 1: "Terminator, The", 6: "Amélie", 7: "Kinder"}
    titles |= {33: "Ice Age", 34: "Before Sunrise", 35: "The 40-Year-Old Virgin", 36: "It"}
    rare = {40: "violence", 41: "dark|darger", 42: "new york|not funny", 43: "cruise|french"}
    rare |= {44: "quentin tarantino|children|darkly comic", 45: "based on a book|cold comedy|cheat"}
    catalogue = {
        "item": [f"i{j}" for j in films],
        "title": [f"{titles.get(j, f'Picture X{j}')} ({1970 + j % 30})" for j in films],
        "genres": [("Comedy", "Horror")[j // 4 % 2] for j in films],
        "tags": [THEMES[j % 4] if j < 32 else rare.get(j, "") for j in films],
    }
    return frame_of(csr_array(seen)).drop("rating"), pl.DataFrame(catalogue)


@pytest.fixture(scope="session")
def cinema_model(cinema):
    return Recommender.fit(cinema[0], items=cinema[1])
