import numpy as np
import pytest

from recsys import Recommender, RecsysError
from recsys.completion import memory
from recsys.completion.problem import Problem
from recsys.completion.search import descend
from recsys.completion.solvers import SOLVERS
from recsys.reading.load import load_ratings
from tests.planted import frame_of, low_rank, observed


def chosen_rank(matrix, **settings):
    return Recommender.fit(frame_of(matrix), ranking=False, **settings).rank


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("rank", [3, 8])
def test_the_planted_rank_is_found(rank, seed):
    assert chosen_rank(observed(low_rank(500, 300, rank, seed), 0.15, 0.4, seed)) == rank


@pytest.mark.parametrize("solver", ["als", "cd", "impute", "spectral"])
def test_the_other_solvers_find_it_too(solver):
    assert (
        chosen_rank(observed(low_rank(150, 100, 3, 0), 0.4, 0.4, 0), solver=solver, sweeps=15) == 3
    )


def test_weak_factors_in_thin_data_are_rescued():
    assert chosen_rank(observed(low_rank(300, 200, 8, 0), 0.15, 0.3, 0)) == 8


def test_pure_noise_gets_rank_zero():
    assert chosen_rank(observed(np.zeros((400, 250)), 0.15, 1, 0)) == 0


def test_the_search_widens_past_its_first_top_rank():
    assert chosen_rank(observed(low_rank(400, 300, 40, 0), 0.7, 0.2, 0), sweeps=10) == 40


def test_the_automatic_rank_stays_within_memory(monkeypatch):
    frame = frame_of(observed(low_rank(300, 200, 12, 0), 0.5, 0.2, 0))
    room = memory.needed(SOLVERS["bayes"], Problem(load_ratings(frame).matrix), 8)
    monkeypatch.setattr(memory, "available", lambda: room)
    assert 4 <= Recommender.fit(frame, ranking=False).rank <= 10
    with pytest.raises(RecsysError, match="rank 100 needs about"):
        Recommender.fit(frame, rank=100)


@pytest.mark.parametrize("best", [0.3, 8, 100])
def test_descent_finds_a_minimum_to_within_its_step(best):
    found = descend(lambda value: np.log(value / best) ** 2, 8, step=2, refine=1)
    assert abs(np.log2(found / best)) <= 0.25


@pytest.mark.parametrize("name", ["memory.max", "memory/memory.limit_in_bytes"])
def test_a_containers_memory_limit_counts(name, tmp_path, monkeypatch):
    (tmp_path / "memory").mkdir()
    (tmp_path / name).write_text("1000000\n")
    monkeypatch.setattr(memory, "_CGROUP", tmp_path)
    assert memory.available() < 1_000_000
