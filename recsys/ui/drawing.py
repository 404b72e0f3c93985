"""The shared charts, in the app's colours."""

from typing import Any

import streamlit as st

from recsys.charts import Chart

_GOLD, _BLUE, _PAPER, _MUTED, _LINE = "#f2b441", "#6cb6e8", "#eeeae2", "#a3a5b8", "#303343"
FAINT_TO_STRONG = ("#4a4e63", _GOLD)
_TEXT = {"labelColor": _MUTED, "titleColor": _MUTED, "labelFontSize": 12, "titleFontSize": 13}
_THEME: dict[str, Any] = {
    "background": "transparent",
    "font": "Source Sans, sans-serif",
    "range": {"category": [_GOLD, _BLUE, _PAPER], "diverging": [_BLUE, "#1d1f2a", _GOLD]},
    "axis": _TEXT | {"gridColor": _LINE, "domain": False, "ticks": False, "labelPadding": 6},
    "legend": _TEXT | {"symbolBaseFillColor": _MUTED},
    "circle": {"color": _MUTED},
    "text": {"color": _PAPER},
    "rule": {"color": _MUTED},
    "view": {"stroke": None},
}


def chart(drawn: Chart, height: int = 280) -> None:
    themed = drawn.properties(height=height).configure(**_THEME)
    st.altair_chart(themed, width="stretch", theme=None)
