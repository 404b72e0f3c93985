import html

import pytest
from typer.testing import CliRunner

from recsys.cli.main import app


@pytest.mark.parametrize("model", ["film_model", "shop_model"])
def test_everyones_row_is_what_each_is_told(model, request):
    model = request.getfixturevalue(model)
    everyone = model.factors_all()
    assert everyone["user"].to_list() == model.users.to_list()
    row = everyone.row(7, named=True)
    taste = model.taste(row.pop("user"))
    places = {f"factor {k}": place for k, place in taste.factors()["factor", "place"].rows()}
    assert places
    assert row == pytest.approx(places | dict(taste.genres()["genre", "affinity"].rows()), abs=1e-5)


@pytest.mark.parametrize(("model", "charts"), [("film_model", 3), ("shop_model", 2)])
def test_the_report_has_every_taste_with_its_items(model, charts, request, tmp_path, monkeypatch):
    model = request.getfixturevalue(model)
    monkeypatch.chdir(tmp_path)
    model.save()
    result = CliRunner().invoke(app, "factors --all --report tastes.html")
    assert len(result.stdout.splitlines()) == 1 + len(model.users)
    assert "clear of noise" in result.stderr
    page = html.unescape((tmp_path / "tastes.html").read_text())
    assert page.count("<svg") == charts
    for taste in model.factors().to_dicts():
        assert all(text in page for text in (taste["name"], *taste["high"], *taste["low"]))
