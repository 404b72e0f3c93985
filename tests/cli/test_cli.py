import csv
import hashlib
import json
import signal
import subprocess
import sys
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from recsys import Recommender, __version__
from recsys.cli.main import main
from tests import planted

QUICK = ("--rank", "2", "--sweeps", "3")


@pytest.fixture
def run(tmp_path, monkeypatch, capsys, film_model):
    """Run the command in a folder with spaces and accents that holds a model and its ratings."""
    folder = tmp_path / "mes données"
    folder.mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("NUMBA_CACHE_DIR", "")
    monkeypatch.setattr(signal, "signal", lambda *arguments: None)
    film_model.save()
    for frame, name in zip(planted.films(), ("stars.csv", "films.csv"), strict=True):
        frame.write_csv(name)

    def command(*arguments, fails=False, told=False):
        monkeypatch.setattr(sys, "argv", ["recsys", *arguments])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        assert bool(stop.value.code) == fails, err
        return err if fails or told else json.loads(out) if "--json" in arguments else out

    return command


def test_goes_with_and_the_tables_for_all(run):
    assert "Use `similar`" in run("goes-with", "i1", fails=True)
    assert "--all" in run("similar", fails=True)
    rows = [(order, f"{kind}{order % 5}") for order in range(50) for kind in ("lamp", "bulb")]
    pl.DataFrame(rows, ["order_id", "item"], orient="row").write_csv("orders.csv")
    run("train", "orders.csv")
    assert run("goes-with", "lamp1").split()[:3] == ["item", "lift", "bulb1"]
    assert "Often bought with lamp1" in run("recommend", "--basket", "lamp1", "--explain")
    run("goes-with", "--all", "--output", "pairs.csv")
    pairs = pl.read_csv("pairs.csv")
    assert pairs.columns == ["source", "item", "similarity", "by_details", "lift"]
    assert ("bulb3", "lamp3") in pairs["source", "item"].rows()
    assert len({row["source"] for row in run("similar", "--all", "--json")}) == 10


def test_train_then_use(run):
    summary = run("train", "stars.csv", "--items", "films.csv", "--sweeps", "5", "--json")
    assert (summary["users"], summary["items"], summary["solver"]) == (240, 90, "bayes")
    assert set(summary["cv"][0]) == {"rank", "rmse", "stderr"}
    model = Recommender.load()
    assert (
        run("recommend", "--user", "u1", "--explain", "--json")
        == model.recommend("u1", explain=True).to_dicts()
    )
    assert run("similar", "film 3", "-n", "4", "--json") == model.similar("i3", 4).to_dicts()
    assert run("factors", "--json") == model.factors().to_dicts()
    assert run("predict", "stars.csv", "--json") == model.predict("stars.csv").to_dicts()
    assert run("factors", "--user", "u1", "--json")["genres"] == dict(
        model.taste("u1").genres()["genre", "affinity"].rows()
    )
    run("recommend", "--all", "--output", "all.parquet")
    assert pl.read_parquet("all.parquet").equals(pl.concat(model.recommend_all()).drop("imdb"))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("train", "stars.csv", "--sweeps", "3"), "chosen"),
        (
            (
                "evaluate",
                "stars.csv",
                *QUICK,
                "--no-implicit",
                "--report",
                "r.html",
                "--output",
                "o.csv",
            ),
            "global mean",
        ),
        (
            ("evaluate", "--model", "model.recsys", "--test", "stars.csv", "--no-implicit"),
            "flatters",
        ),
        (("recommend", "--user", "u0", "--explain"), "baseline"),
        (("recommend", "--user", "u0", "--years", "1984", "--genre", "comedy"), "(1984)"),
        (("factors",), "Comedy"),
        (("factors", "--user", "u0", "-n", "1"), "against the average user"),
        (("predict", "stars.csv"), "80% range"),
        (("suggest",), "Film"),
    ],
)
def test_what_people_are_shown(run, arguments, words):
    assert words in run(*arguments)


def test_a_download_is_then_found_by_name(run):
    with zipfile.ZipFile("ml-latest-small.zip", "w") as bundle:
        bundle.write("stars.csv", "ml-latest-small/ratings.csv")
        bundle.write("films.csv", "ml-latest-small/movies.csv")
    digest = hashlib.sha256(Path("ml-latest-small.zip").read_bytes()).hexdigest()
    handler = partial(SimpleHTTPRequestHandler, directory=str(Path.cwd()))
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        mirror = f"http://127.0.0.1:{server.server_port}/ml-latest-small.zip"
        assert digest in run("download", "ml-latest-small", "--from", mirror, fails=True)
        assert "recsys download" in run("train", "ml-latest-small", fails=True)
        run("download", "ml-latest-small", "--from", mirror, "--sha256", digest)
        server.shutdown()
    assert run("train", "ml-latest-small", *QUICK, "--json")["items"] == 90


def test_a_profiles_life(run):
    Path("mine.csv").write_text("title,rating\nFilm 1 (1981),5\nFilm 2 (1982),1\nDune (2021),4\n")
    assert "`recsys download ml-32m`" in run("import", "mine.csv", told=True)
    found = run("import", "mine.csv", "--profile", "ann", "--json")
    assert [(row["status"], row["item"]) for row in found] == [
        ("matched", "i1"),
        ("matched", "i2"),
        ("absent", None),
    ]
    before = run("recommend", "--profile", "ann", "--json")
    assert before == run("recommend", "--ratings", "mine.csv", "--json")
    run("rate", before[0]["item"], "watched", "--profile", "ann")
    assert before[0]["item"] not in [
        row["item"] for row in run("recommend", "--profile", "ann", "--json")
    ]
    run("rate", before[0]["item"], "remove", "--profile", "ann")
    run("rate", "i8", "watchlist", "--profile", "ann")
    assert [
        row["item"] for row in run("recommend", "--profile", "ann", "--watchlist", "--json")
    ] == ["i8"]
    run("profile", "export", "ann", "--output", "kept.csv")
    assert run("profile", "list", "--json")[0]["rated"] == 3
    run("profile", "delete", "ann")
    assert run("profile", "list", "--json") == []
    assert run("recommend", "--ratings", "kept.csv", "--json") == before


def test_a_shops_queries(run):
    for frame, name in zip(planted.shop(), ("orders.csv", "products.csv"), strict=True):
        frame.write_csv(name)
    summary = run("train", "orders.csv", "--items", "products.csv", "--json")
    assert (summary["events"], summary["ratings"], summary["rank"]) == (4500, 0, None)
    Path("gone.csv").write_text("item\np1\n")
    Path("few.csv").write_text("p1\np4\np5\np7\np8\np10\n")
    filters = "--among", "few.csv", "--exclude", "gone.csv", "--where", "in_stock"
    picks = run("recommend", "--basket", "p13", "--basket", "Product 16", *filters, "--json")
    assert {pick["item"] for pick in picks[:2]} == {"p7", "p10"}
    assert [(pick["item"], pick["prediction"]) for pick in picks[2:]] == [("p5", None)]
    alike = run("similar", "p13", "p16", *filters, "--without-genre", "garden", "--json")
    assert {row["item"] for row in alike} == {"p7", "p10"}
    assert "Because you chose Product" in run("recommend", "--user", "c1", "--explain")
    assert "You have had this" in run("recommend", "--user", "c1", "--explain", "--again")
    assert "times the usual share" in run("factors", "--user", "c1")
    assert "by details" in run("similar", "p59")
    assert "without ratings" in run("predict", "orders.csv", fails=True)
    shown = run(
        "evaluate", "orders.csv", "--split", "last", "--again", "-k", "5", "--report", "r.html"
    )
    assert "own most bought" in shown and "NDCG@5" in shown and "what comes next" in shown
    assert "RMSE" not in shown + Path("r.html").read_text()


def test_several_profiles_and_users_make_a_group(run):
    run("rate", "i0", "5", "--profile", "ann")
    run("rate", "i1", "5", "--profile", "bob")
    group = "--profile", "ann", "--profile", "bob", "--user", "u0"
    picks = run("recommend", *group, "--json")
    assert [person["user"] for person in picks[0]["people"]] == ["u0", "ann", "bob"]
    assert not {"i0", "i1"} & {pick["item"] for pick in picks}
    assert "for bob" in run("recommend", *group)
    assert "For bob" in run("recommend", *group, "--explain")


def test_ratings_that_tell_nothing_say_so(run):
    Path("same.csv").write_text("".join(f"u{n % 7},i{n % 5},4\n" for n in range(30)))
    assert "Every rating is 4, so the predicted ratings tell nothing" in run("train", "same.csv")


def test_an_empty_answer_gives_its_true_cause(run):
    assert "after the first 500" in run("recommend", "--user", "u0", "--offset", "500", told=True)
    noise = np.random.default_rng(0).integers(1, 6, (60, 60))
    Path("noise.csv").write_text("".join(f"u{u},i{i},{x}\n" for (u, i), x in np.ndenumerate(noise)))
    run("train", "noise.csv", "--no-ranking", "--rank", "1", "--solver", "impute")
    assert "--axes principal" in run("factors", told=True)
    assert len(run("factors", "--axes", "principal", "--json")) == 1


def test_the_version(run):
    assert run("--version") == f"recsys {__version__}\n"


def test_tables(run):
    Path("t.csv").write_text(
        ",x,y\n" + "".join(f"r{i},{i},{'' if i == 5 else 2 * i}\n" for i in range(12))
    )
    printed = "--solver", "impute", "--rank", "1", "--raw"
    done = run("complete", "t.csv", "--output", "full.csv", *printed, "--json")
    assert done["mse"] == pytest.approx(0, abs=1e-3)
    assert pl.read_csv("full.csv").columns == ["", "x", "y"]
    assert pl.read_csv("full.csv")["y"][5] == pytest.approx(10, abs=0.1)
    found = run(
        "pca", "full.csv", "--no-scale", "--rank", "1", "--reconstruction", "back.csv", "--json"
    )
    assert found["loadings"] == [pytest.approx([0.2**0.5, 0.8**0.5], abs=1e-3)]
    assert pl.read_csv("back.csv")["x"].to_list() == pytest.approx(list(range(12)), abs=0.05)


def test_titles_stay_text(run):
    titles = ["=1+1", "[red]Rec[/red]", "a\x1b[2Jb\x9b", "<b>Bold</b>"]
    pl.DataFrame({"item": ["i6", "i7", "i8", "i9"], "title": titles}).write_csv("odd.csv")
    run("train", "stars.csv", "--items", "odd.csv", *QUICK)
    shown = run("similar", "i0", "-n", "100")
    assert all(
        title in shown for title in ["=1+1", "[red]Rec[/red]", r"a\x1b[2Jb\x9b", "<b>Bold</b>"]
    )
    assert "\x1b" not in shown
    run("similar", "i0", "-n", "100", "--output", "out.csv")
    with Path("out.csv").open(newline="") as file:
        assert "'=1+1" in [row["title"] for row in csv.DictReader(file)]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("predict", "stars.csv", "--output", "./stars.csv"), "is an input"),
        (("train", "stars.csv", "--items", "films.csv", "--output", "films.csv"), "is an input"),
        (("evaluate", "stars.csv", "--output", "stars.csv"), "is an input"),
        (("complete", "stars.csv", "--output", "stars.csv"), "is an input"),
        (("train", "stars.csv", "--model", "films.csv"), "is not a model"),
        (("train", "stars.csv", "--model", "nowhere/m"), "no folder"),
        (("evaluate", "stars.csv", "--report", "films.csv"), ".html"),
        (("recommend",), "for whom"),
        (("recommend", "--user", "u0", "--all"), "for whom"),
        (("recommend", "--user", "u0", "--model", "none"), "Name another with --model"),
        (("recommend", "--user", "u0", "--model", "."), "Cannot read"),
        (("recommend", "--user", "u0", "--years", "90s"), "1990-1999"),
    ],
)
def test_refusals_name_the_cause_and_touch_nothing(run, arguments, words):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert words in run(*arguments, fails=True)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("form", [(), ("--json",)])
def test_a_closed_pipe_ends_it_quietly(run, form):
    command = [sys.executable, "-m", "recsys", "predict", "stars.csv", *form]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""


def test_files_leave_out_the_columns_that_a_shop_cannot_fill(run, shop_model):
    shop_model.save()
    user, filmic = shop_model.users[0], {"year", "imdb", "prediction", "low", "high"}
    for whom in ("--user", user), ("--all",):
        run("recommend", *whom, "--output", "picks.csv")
        columns = {*pl.read_csv("picks.csv").columns}
        assert {"user", "item", "title", "score"} <= columns and not filmic & columns
    assert filmic <= run("recommend", "--user", user, "--json")[0].keys()


def test_a_second_value_for_an_option_is_refused_and_not_dropped(run):
    twice = "--where", "year < 1990", "--where=year > 1985"
    assert "--where takes one value" in run("recommend", "--user", "u1", *twice, fails=True)
    repeatable = "--genre", "Horror", "--genre", "Comedy", "--explain", "--explain"
    assert run("recommend", "--user", "u1", *repeatable)
