"""Charts and tables as one HTML page that needs no script and no network."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path

from recsys.charts.maps import HEIGHT, WIDTH
from recsys.charts.plots import Chart
from recsys.errors import RecsysError
from recsys.storage.atomic import check_writable, replacing

_COLOURS = "#0f766e #c2410c #64748b #7c3aed #ca8a04 #2563eb #db2777 #65a30d #06b6d4 #78350f"
_THEME = {
    "range": {"category": _COLOURS.split(), "diverging": ["#c2410c", "#f8fafc", "#0f766e"]},
    "axis": {"gridColor": "#e2e8f0", "labelFontSize": 12, "titleFontSize": 12},
    "legend": {"labelFontSize": 12},
    "view": {"stroke": None},
}
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1e293b; max-width: 1100px; margin: 2em auto;
  padding: 0 1em }
main { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(440px, 100%), 1fr));
  gap: 1em 2.5em }
section { min-width: 0; overflow-x: auto } section.wide { grid-column: 1 / -1 }
h2 { font-size: 1.1em; margin-bottom: 0 } p { color: #475569; margin: .2em 0 .6em }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
td, th { padding: .3em .9em; border-bottom: 1px solid #e2e8f0; text-align: right }
td:first-child, th:first-child { text-align: left; padding-left: 0 } .text { text-align: left }
small { display: block; color: #64748b; font-size: .75em; line-height: 1 }
svg { max-width: 100%; height: auto }
@media print { section { break-inside: avoid } }
"""


@dataclass(frozen=True)
class Section:
    title: str
    words: str
    body: Chart | tuple[Sequence[str], Iterable[Sequence[str]]]
    """A chart, or a table's header and rows. What follows a line break in a cell is small."""
    wide: bool = False
    bold: Collection[tuple[int, int]] = ()
    """The row and column of each of a table's cells that is to stand out."""
    text_columns: int = 1
    """How many of a table's first columns are text, and so aligned on the left."""


def check_page_path(path: str | Path) -> None:
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise RecsysError(f"A report is a web page. End the name {path} in .html.")
    check_writable(path)


def write_page(path: str | Path, title: str, words: str, sections: Iterable[Section]) -> None:
    check_page_path(path)
    opening = "".join(f"<p>{escape(line)}</p>" for line in words.split("\n"))
    page = (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{escape(title)}</title><style>{_STYLE}</style><h1>{escape(title)}</h1>"
        f"{opening}<main>{''.join(map(_section, sections))}</main></html>\n"
    )
    with replacing(path) as file:
        file.write(page.encode(errors="replace"))


def _section(section: Section) -> str:
    body, kind = section.body, ' class="wide"' if section.wide else ""
    drawn = _table(section, *body) if isinstance(body, tuple) else _svg(body, section.wide)
    heading = f"<h2>{escape(section.title)}</h2><p>{escape(section.words)}</p>"
    return f"<section{kind}>{heading}{drawn}</section>"


def _table(section: Section, header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def cell(row: int, column: int, text: str) -> str:
        tag = "th" if row < 0 else "td"
        kind = ' class="text"' if 0 < column < section.text_columns else ""
        text, _, note = escape(text).partition("\n")
        text = f"<b>{text}</b>" if (row, column) in section.bold else text
        return f"<{tag}{kind}>{text}{note and f'<small>{note}</small>'}</{tag}>"

    lines = [
        "".join(cell(row, column, text) for column, text in enumerate(texts))
        for row, texts in enumerate([header, *rows], -1)
    ]
    return f"<table>{''.join(f'<tr>{line}</tr>' for line in lines)}</table>"


def _svg(chart: Chart, wide: bool) -> str:
    import vl_convert

    width, height = (WIDTH, HEIGHT) if wide else (440, 260)
    spec = {"width": width, "height": height} | chart.to_dict(validate=False)
    svg = vl_convert.vegalite_to_svg(spec | {"config": _THEME}, allowed_base_urls=[])
    # Without a script there are no tooltips, but a browser shows a dot's title.
    dot = (
        r'(<path aria-label="([^"<>]*)" role="graphics-symbol" aria-roledescription="circle".*?)/>'
    )
    return re.sub(dot, r"\1><title>\2</title></path>", svg)
