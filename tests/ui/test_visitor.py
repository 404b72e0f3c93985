import pytest

from recsys import Profile, Recommender, Upload
from recsys.ui.visitor import QUEUE, Library, Visitor


@pytest.fixture
def library(model_path, tmp_path, monkeypatch):
    monkeypatch.setenv("RECSYS_HOME", str(tmp_path))
    return Library(Recommender.load(model_path), "model")


@pytest.mark.parametrize("profile", [None, Profile("me")])
def test_clicks_and_imports_add_up(library, profile):
    visitor = Visitor(library, profile)
    visitor.rate("7", 2)
    visitor.take_in(Upload("a.csv", b"title,rating\nCasablanca,5\nHamlet,3\nPicture 9,1\n"))
    visitor.rate("6", 1)
    visitor.rate("6", 1.5)
    visitor.forget("9")
    visitor.mark_seen("8")
    visitor.settle({"title": "Hamlet"}, "4")
    for each in [visitor, Visitor(library, profile)] if profile else [visitor]:
        assert each.marks == {"7": 2, "6": 1.5, "8": None, "4": 3}
        assert len(each.taste.ratings()) == 3
        assert each.doubts.is_empty()


def test_only_an_answered_place_is_refilled_until_none_is_left(library):
    visitor, asked = Visitor(library), []
    while queue := visitor.to_rate():
        asked.append(queue[0]["item"])
        visitor.rate(asked[-1], 4)
        assert len(after := visitor.to_rate()) < QUEUE or after[1:] == queue[1:]
    assert sorted(asked) == library.model.items["item"].sort().to_list()


def test_a_damaged_profile_is_reported_and_left_alone(library):
    path = Profile("me").path
    path.parent.mkdir()
    path.write_text("not a database" * 20)
    visitor = Visitor(library, Profile("me"))
    visitor.rate("6", 4)
    assert "damaged" in visitor.problem
    assert path.read_text() == "not a database" * 20
