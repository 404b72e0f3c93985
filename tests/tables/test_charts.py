import re

import numpy as np

from recsys import charts


def test_a_page_is_offline_and_keeps_text_as_text(tmp_path):
    label = '"/></svg><script>x</script>'
    scores = np.random.default_rng(0).normal(size=(100, 2))
    plot = charts.biplot(scores, np.eye(2), [label] * 100, [label, "b"], ["PC1", "PC2"])
    sections = [charts.Section(label, label, body) for body in (plot, ([label], [[label]]))]
    charts.write_page(tmp_path / "page.html", label, label, sections)
    page = (tmp_path / "page.html").read_text()
    assert not re.search(r"<script|href=|src=", page)
    assert page.count("&lt;/script&gt;</title></path>") == 100


def test_a_histogram_keeps_the_place_of_an_unused_level():
    def bars(ratings):
        chart = charts.histogram([{"rating": rating, "count": 2} for rating in ratings]).to_dict()
        return [(row["rating"], row["count"]) for row in next(iter(chart["datasets"].values()))]

    assert bars([1, 2, 4]) == [(1, 2), (2, 2), (3, 0), (4, 2)]
    assert bars([1, 2, 3.7]) == [(1, 2), (2, 2), (3.7, 2)]


def test_crowded_columns_all_get_a_label_and_no_two_overlap():
    names = [f"question {k}" for k in range(20)]
    loadings = np.random.default_rng(0).normal([1, 0.5], 0.01, (20, 2))
    plot = charts.biplot(np.array([[-3, -3], [3, 3.0]]), loadings, ["p", "q"], names, ["x", "y"])
    labels = next(layer for layer in plot.layer if layer.mark.type == "text")
    assert sorted(labels.data["text"]) == sorted(names)
    spans = [np.ptp(labels.encoding[axis]["scale"]["domain"]) for axis in "xy"]
    pixels = labels.data["x", "y"].to_numpy() / spans * [plot.width, plot.height]
    overlap = (np.abs(pixels[:, None] - pixels) < [70, 13]).all(axis=2)
    assert overlap.sum() == 20
