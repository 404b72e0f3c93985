"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
import zipfile
from pathlib import Path

import pytest
from typer.testing import CliRunner

from recsys.cli.main import app

ROOT = Path(__file__).parent.parent
EXAMPLE = re.compile(r"^```python\n(?s:(.*?))^```|^    recsys (.*)$", re.MULTILINE)


@pytest.mark.parametrize("page", ["your-films.md", "python.md", "tables.md"])
def test_the_examples_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with zipfile.ZipFile("letterboxd.zip", "w") as export:
        header = "Date,Name,Year,Letterboxd URI,Rating"
        export.writestr("ratings.csv", f"{header}\n2024-01-02,Heat,1995,x,4\n")
    examples, names = EXAMPLE.findall((ROOT / "docs" / page).read_text()), {}
    assert len(examples) > 3
    for code, command in examples:
        if code:
            exec(code, names)
        else:
            result = CliRunner().invoke(app, shlex.split(command, comments=True))
            assert result.exit_code == 0, (command, result.exception, result.output)


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda p: p.name
)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
