"""Charts as inline SVG, in one HTML page that needs no script and no network."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from pathlib import Path

import numpy as np

from recsys.errors import RecsysError
from recsys.storage.atomic import check_writable, replacing

COLOURS = ("#0f766e", "#c2410c", "#64748b", "#7c3aed")
_WIDTH, _LEFT, _RIGHT, _TOP, _BOTTOM = 520, 62, 16, 30, 44
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1e293b; max-width: 1100px; margin: 2em auto;
  padding: 0 1em }
main { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(440px, 100%), 1fr));
  gap: 1em 2.5em }
section { min-width: 0; overflow-x: auto } section.wide { grid-column: 1 / -1 }
h2 { font-size: 1.1em; margin-bottom: 0 } p { color: #475569; margin: .2em 0 .6em }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
td, th { padding: .3em .9em; border-bottom: 1px solid #e2e8f0; text-align: right }
td:first-child, th:first-child { text-align: left; padding-left: 0 }
svg { width: 100%; max-width: 820px; font-size: 12px } .grid { stroke: #e2e8f0 }
.wide svg { font-size: 7px; max-width: 1000px }
"""


class Chart:
    """Axes that span the given values, and marks to put on them."""

    def __init__(
        self, x_title: str, y_title: str, x: Iterable[float], y: Iterable[float], height: int = 320
    ) -> None:
        self._titles, self._height = (x_title, y_title), height
        self._x, self._y = _span(x), _span(y)
        self._marks: list[str] = []
        self._legend: dict[str, str] = {}

    def line(self, x: Iterable[float], y: Iterable[float], name: str, dashed: bool = False) -> None:
        colour = self._legend.setdefault(name, COLOURS[len(self._legend) % len(COLOURS)])
        points = [self._at(*point) for point in zip(x, y, strict=True)]
        path = " ".join(f"{across},{down}" for across, down in points)
        dash = 'stroke-dasharray="5 4"' if dashed else 'stroke-width="2"'
        self._marks.append(f'<polyline points="{path}" fill="none" stroke="{colour}" {dash}/>')
        if not dashed:
            self._marks += [
                f'<circle cx="{a}" cy="{b}" r="2.5" fill="{colour}"/>' for a, b in points
            ]

    def level(self, y: float, name: str) -> None:
        self.line(self._x, (y, y), name, dashed=True)

    def point(self, x: float, y: float, label: str, labelled: bool = True) -> None:
        across, down = self._at(x, y)
        self._marks.append(
            f'<circle cx="{across}" cy="{down}" r="{3 if labelled else 2}" fill="{COLOURS[0]}">'
            f"<title>{escape(label)}</title></circle>"
        )
        if labelled:
            self._marks.append(self._label(across, down - 7, label, "#334155"))

    def arrow(self, x: float, y: float, label: str) -> None:
        (x0, y0), (x1, y1) = self._at(0, 0), self._at(x, y)
        self._marks.append(f'<path d="M{x0} {y0}L{x1} {y1}" stroke="{COLOURS[1]}"/>')
        self._marks.append(self._label(x1, y1 + (-5 if y > 0 else 12), label, COLOURS[1]))

    def svg(self, x_ticks: Mapping[float, str] | None = None) -> str:
        parts, floor = [], self._height - _BOTTOM
        for value, name in _ticks(*self._y).items():
            down = self._at(0, value)[1]
            parts.append(f'<path class="grid" d="M{_LEFT} {down}H{_WIDTH - _RIGHT}"/>')
            parts.append(_text(_LEFT - 6, down + 4, name, "end"))
        for value, name in (x_ticks or _ticks(*self._x)).items():
            parts.append(_text(self._at(value, 0)[0], floor + 16, name))
        parts.append(_text((_LEFT + _WIDTH) / 2, floor + 36, self._titles[0]))
        parts.append(f'<g transform="rotate(-90)">{_text(-floor / 2, 12, self._titles[1])}</g>')
        keys = (f'<tspan fill="{c}">■ {escape(name)} </tspan>' for name, c in self._legend.items())
        parts.append(f'<text x="{_LEFT}" y="14">{" ".join(keys)}</text>')
        return f'<svg viewBox="0 0 {_WIDTH} {self._height}">{"".join(parts + self._marks)}</svg>'

    def _at(self, x: float, y: float) -> tuple[float, float]:
        across = np.interp(x, self._x, (_LEFT, _WIDTH - _RIGHT))
        down = np.interp(y, self._y, (self._height - _BOTTOM, _TOP))
        return round(float(across), 1), round(float(down), 1)

    def _label(self, across: float, down: float, label: str, colour: str) -> str:
        anchor = "end" if across > _WIDTH - 70 else "middle"
        return f'<g fill="{colour}">{_text(across, down, label, anchor)}</g>'


def section(title: str, words: str, body: str, wide: bool = False) -> str:
    """`title` and `words` are text; `body` is from `Chart.svg` or `table`."""
    kind = ' class="wide"' if wide else ""
    return f"<section{kind}><h2>{escape(title)}</h2><p>{escape(words)}</p>{body}</section>"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = ["".join(f"<th>{escape(cell)}</th>" for cell in header)]
    lines += ["".join(f"<td>{escape(cell)}</td>" for cell in row) for row in rows]
    return f"<table>{''.join(f'<tr>{line}</tr>' for line in lines)}</table>"


def check_page_path(path: str | Path) -> None:
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise RecsysError(f"A report is a web page. End the name {path} in .html.")
    check_writable(path)


def write_page(path: str | Path, title: str, words: str, sections: Iterable[str]) -> None:
    check_page_path(path)
    page = (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{escape(title)}</title><style>{_STYLE}</style>"
        f"<h1>{escape(title)}</h1><p>{escape(words)}</p><main>{''.join(sections)}</main></html>\n"
    )
    with replacing(path) as file:
        file.write(page.encode(errors="replace"))


def _text(x: float, y: float, text: str, anchor: str = "middle") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(text)}</text>'


def _span(values: Iterable[float]) -> tuple[float, float]:
    low, *_, high = sorted(2 * list(values))
    margin = 0.06 * (high - low) or 0.5
    return low - margin, high + margin


def _ticks(low: float, high: float) -> dict[float, str]:
    power = 10 ** np.floor(np.log10((high - low) / 7))
    step = next(power * m for m in (1, 2, 5, 10) if (high - low) / (power * m) <= 7.01)
    return {
        n * step: f"{n * step:g}" for n in range(int(np.ceil(low / step)), int(high // step) + 1)
    }
