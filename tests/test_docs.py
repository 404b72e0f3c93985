"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
import zipfile
from pathlib import Path

import pytest
from typer.testing import CliRunner

from recsys import RecsysError
from recsys.cli.main import app

ROOT = Path(__file__).parent.parent
EXAMPLE = re.compile(
    r"^```python\n(?P<code>(?s:.*?))^```\n(?:\n```text\n(?P<printed>(?s:.*?))^```)?"
    r"|^\$ recsys (?P<command>.*)\n(?P<shown>(?s:.*?))(?=^\$ |^```)",
    re.MULTILINE,
)


@pytest.mark.parametrize(
    ("pages", "exact"),
    [
        # A list's near ties may fall otherwise on another processor, so lists are only run.
        ("your-films words tastes", False),
        ("baskets", False),
        ("python", False),
        ("signals", False),
        ("tables", False),
        ("ratings-by-hand", True),
    ],
)
def test_the_examples_run_in_order(pages, exact, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    with zipfile.ZipFile("letterboxd.zip", "w") as export:
        header = "Date,Name,Year,Letterboxd URI,Rating"
        export.writestr("ratings.csv", f"{header}\n2024-01-02,Heat,1995,x,4\n")
    text = "".join((ROOT / "docs" / f"{page}.md").read_text() for page in pages.split())
    examples, names = EXAMPLE.findall(text), {}
    assert len(examples) > 3
    for code, printed, command, shown in examples:
        if code:
            exec(code, names)
            output = capsys.readouterr().out
        else:
            result = CliRunner().invoke(app, shlex.split(command))
            expected = RecsysError if shown.startswith("Error: ") else type(None)
            assert isinstance(result.exception, expected), (command, result.output)
            output = result.output
        if exact:
            assert {*(printed + shown).splitlines()} - {"…"} <= {*output.splitlines()}


@pytest.mark.parametrize(
    "page", [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))], ids=lambda p: p.name
)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
