import pytest
from hypothesis import settings

from recsys import Recommender, load_ratings
from tests import planted

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def private_home(tmp_path, monkeypatch):
    monkeypatch.setenv("RECSYS_HOME", str(tmp_path / "home"))


@pytest.fixture(scope="session")
def film_ratings():
    ratings, catalogue = planted.films()
    return load_ratings(ratings, items=catalogue)


@pytest.fixture(scope="session")
def film_model(film_ratings):
    return Recommender.fit(film_ratings)


@pytest.fixture(scope="session")
def purchases():
    events, products = planted.shop()
    return load_ratings(events, items=products)


@pytest.fixture(scope="session")
def shop_model(purchases):
    return Recommender.fit(purchases)
