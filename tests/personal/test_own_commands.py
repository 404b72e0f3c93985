import json
import signal
import sys
from pathlib import Path

import pytest

from recsys import Upload, read_export
from recsys.cli.main import main
from tests.personal.conftest import trained


@pytest.fixture
def run(tmp_path, monkeypatch, capsys, films):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NUMBA_CACHE_DIR", "")
    monkeypatch.setattr(signal, "signal", lambda *arguments: None)
    films.save()
    Path("mine.csv").write_text("title,year,rating\nThe Matrix,1999,5\nEmma,1996,2\nHeat,2021,4\n")

    def command(*arguments, fails=False):
        monkeypatch.setattr(sys, "argv", ["recsys", *arguments])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        assert bool(stop.value.code) == fails, err
        return err if fails else json.loads(out) if "--json" in arguments else out

    return command


def kept(run, name="me"):
    return [(row["title"], row["rating"]) for row in run("profile", "export", name, "--json")]


def test_import_report_settle_and_undo(run):
    assert run("rate", "4", "1").startswith("The Matrix (1999): rated 1")
    shown = run("import", "mine.csv", "--profile", "me")
    assert "replaced 1" in shown
    assert run("profile", "report") == shown
    run("profile", "settle", "Emma", "6")
    assert kept(run) == [("The Matrix", 5), ("Heat", 4), ("Emma (1996)", 2)]
    run("profile", "undo")
    run("profile", "undo", "me")
    assert kept(run) == [("Matrix, The (1999)", 1)]
    assert [row["can_undo"] for row in run("profile", "history", "--json")] == [0, 0, 0, 0, 1]


def test_an_exported_profile_imports_as_it_was(run):
    run("import", "mine.csv", "--profile", "me")
    run("profile", "settle", "Emma", "none")
    run("rate", "Toy Story", "watchlist")
    run("profile", "export", "me", "--output", "kept.csv")
    run("import", "kept.csv", "--profile", "copy")
    assert run("profile", "export", "copy", "--json") == run("profile", "export", "me", "--json")
    run("profile", "delete", "copy")
    assert [row["rated"] for row in run("profile", "list", "--json")] == [3]


def test_rate_changes_just_what_it_names(run):
    run("import", "mine.csv", "--profile", "me")
    assert "has a rating" in run("rate", "Matrix", "watchlist", fails=True)
    assert "not in the profile" in run("rate", "3", "remove", fails=True)
    run("rate", "heat", "remove")  # the catalogue's Heat is another
    run("rate", "the matrix", "remove")
    assert kept(run) == [("Emma", 2)]


def test_not_interested_and_absent_titles(run):
    assert "not interested" in run("dislike", "Toy Story")
    assert run("profile", "list", "--json")[0]["disliked"] == 1
    assert "--absent" in run("rate", "Dune (2021)", "4", fails=True)
    run("rate", "Dune (2021)", "4", "--absent")
    assert kept(run) == [("Toy Story (1995)", None), ("Dune (2021)", 4)]
    run("profile", "settle", "Dune", "Heat")
    assert "does not say" in run("dislike", "Toy Story", "Heat", "--undo", fails=True)
    run("dislike", "Toy Story", "--undo")
    assert kept(run) == [("Heat (1995)", 4)]


def test_a_title_that_is_another_films_id_is_not_guessed(run):
    trained(["Quiz Show (1994)", "300 (2007)", "Up (2009)"], first=300).save()
    assert "id of Quiz Show (1994), and the name of 300 (2007)" in run(
        "rate", "300", "4", fails=True
    )
    assert run("rate", "300 (2007)", "4").startswith("300 (2007): rated 4")


def test_what_an_ambiguous_title_may_mean_stays_off_the_lists(films):
    export = Upload("r.csv", b"title,year,rating\nHeat,1995,5\nDogs,1992,5\n")
    taste = films.taste()
    taste.take_in(films.match(read_export(export)))
    for picks in taste.recommend(exclude=1), films.recommend(taste, ratings={1: 3}):
        assert sorted(picks["item"]) == ["2", "3", "4", "5", "6"]
    assert len(taste.history) == 1


def test_ratings_are_carried_to_another_catalogue_when_asked(run):
    run("rate", "Heat", "4")
    trained(["Heat (1995)", "Up (2009)", "Jaws (1975)"]).save()
    assert "profile carry me" in run("recommend", "--profile", "me", fails=True)
    assert [row["item"] for row in run("profile", "carry", "--json")] == ["1"]
    assert len(run("recommend", "--profile", "me", "--json")) == 2
    run("profile", "undo")
    assert "catalogues (undone)" in run("profile", "history")
