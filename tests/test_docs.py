"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
import zipfile
from collections import Counter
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


def words_of(text):
    return Counter(word for word in text.split() if word.strip("…─═│┆┌┐└┘┬┴╞╡╪"))


@pytest.mark.parametrize(
    ("pages", "least"),
    [
        # The share of an example's words that must be printed. A last digit or a near tie may fall
        # otherwise on another processor.
        ("your-films words tastes", 0.85),
        ("baskets", 0.85),
        ("python", 0.85),
        ("signals", 0.85),
        ("tables", 0.85),
        ("ratings-by-hand", 1),
    ],
)
def test_the_examples_print_what_the_manual_shows(pages, least, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    with zipfile.ZipFile("letterboxd.zip", "w") as export:
        header = "Date,Name,Year,Letterboxd URI,Rating"
        rows = "2024-01-02,Heat,1995,x,4\n2024-01-03,Rushmore,1998,y,4.5\n"
        export.writestr("ratings.csv", f"{header}\n{rows}")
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
            output = result.output + (f"Error: {result.exception}" if result.exception else "")
        manual = words_of(printed + shown)
        assert (manual & words_of(output)).total() >= least * manual.total(), (command, output)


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
