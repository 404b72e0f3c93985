import re

import pytest

from recsys.ui import cards
from recsys.ui.markup import tag


@pytest.mark.parametrize(
    ("opening", "names"),
    [
        ("Because you chose", ["b", "a"]),
        ("Often bought with", ["b"]),
        ("Because you liked", ["Salt and Pepper", "Salt"]),
    ],
)
def test_a_reason_links_just_its_titles(opening, names, monkeypatch):
    monkeypatch.setattr(cards, "title", lambda item: tag("a", item["title"]))
    reason = f"{opening} {' and '.join(names)}"
    shown = cards.reason({"reason": reason, "watched": [{"item": x, "title": x} for x in names]})
    assert re.findall("<a>(.*?)</a>", shown) == names
    assert re.sub("<.*?>", "", shown) == reason
