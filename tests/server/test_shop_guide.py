import json
import re
import shlex
import subprocess
import time
from pathlib import Path

import numpy as np
import polars as pl

from recsys import ModelStore, Recommender
from recsys.production import entries
from recsys.server import messages

GUIDE, REFERENCE, PRODUCTION = (
    (Path(__file__).parents[2] / "docs" / f"{name}.md").read_text("utf-8")
    for name in ("shop", "http", "production")
)


def write_groceries(folder):
    """Orders of five products, of which every tenth is sold out."""
    rng, products = np.random.default_rng(0), np.arange(1000, 1060)
    details = {"product_id": products, "name": [f"Product {p}" for p in products]}
    details |= {"category": ["Bakery", "Dairy", "Fruit"] * 20, "price": (products - 999) / 4}
    pl.DataFrame(details | {"in_stock": products % 10 > 0}).write_csv(folder / "products.csv")
    orders = np.arange(300).repeat(5)
    rows = {"order_id": orders, "customer_id": rng.integers(880, 940, 300)[orders]}
    rows |= {"product_id": np.ravel([rng.choice(products, 5, False) for _ in range(300)])}
    rows |= {"quantity": rng.geometric(0.7, 1500), "created_at": 1_700_000_000 + 50_000 * orders}
    pl.DataFrame(rows)[:1450].write_csv(folder / "orders.csv")
    pl.DataFrame(rows)[1450:].write_csv(folder / "today.csv")


def test_the_guides_commands_run(run, serve, tmp_path):
    write_groceries(tmp_path)
    answers, example = [], re.search(r'"list_id": "(\w+)"', GUIDE)[1]
    commands = "".join(re.findall(r"```sh\n(.*?)```", GUIDE, re.S)).replace("\\\n", "")
    for program, *words in map(shlex.split, re.split(r"\n(?=\S)", commands)):
        if words[0] == "serve":
            url = serve(*words[1:]).url
        elif program == "recsys":
            with ModelStore() as store:  # the service writes its notes a moment after it answers
                while words[0] == "report" and not store.report()["events"]:
                    time.sleep(0.05)
            assert (result := run(*words)).exit_code == 0
        else:
            if "/events" in words[0]:  # it names the list that was given, and one of its items
                listed = answers[0]["list_id"], answers[0]["items"][0]["item"]
                words[-1] = words[-1].replace("1041", listed[1]).replace(example, listed[0])
            address = words[0].replace("http://127.0.0.1:8000", url)
            curl = [program, "--fail", "--noproxy", "*", address, *words[1:]]
            answers.append(json.loads(subprocess.check_output(curl)))
    *lists, recorded, changed = answers
    shown = re.findall(r"```json\n(.*?)```", GUIDE, re.S)
    assert {*re.findall(r'^  "(\w+)"', shown[0], re.M)} == {*lists[0]}
    assert [recorded, changed] == [*map(json.loads, shown[1:])]
    assert lists[0]["known_user"]
    [complements] = [answer for answer in lists if "lift" in answer["items"][0]]
    assert {len(answer["items"]) for answer in lists if answer is not complements} == {5}
    assert all(int(row["item"]) % 10 for answer in lists for row in answer["items"])
    assert f"showed {len(lists)} lists" in result.stdout
    assert "too early to compare" in result.stdout
    assert "<svg" in (tmp_path / "report.html").read_text()
    model = Recommender.load()
    assert "901" not in model.users
    assert "Spelt bread" in model.items["title"]

    exec(re.search(r"```python\n(.*?)```", PRODUCTION, re.S)[1], names := {})
    assert len(names["newer"].events) == len(model.events) + 1


def test_the_stated_limits_are_the_real_ones():
    for name, limit in [
        ("`n`", messages.MOST_N),
        ("`basket`", messages.MOST_HISTORY),
        ("`among`", messages.MOST_ROWS),
        ("Users of one list", messages.MOST_USERS),
        ("An id", entries.LONGEST_ID),
    ]:
        assert re.search(rf"{name}[^|\n]*\| {limit:,} ", REFERENCE)
