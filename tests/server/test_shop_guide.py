import json
import re
import shlex
import subprocess
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl

from recsys import Recommender
from recsys.server import messages
from recsys.storage import entries

PAGE = (Path(__file__).parents[2] / "docs" / "shop.md").read_text("utf-8")


def write_groceries(folder):
    rng = np.random.default_rng(0)
    products = np.array([1095275, 1041453, *range(2_000_000, 2_000_058)])
    departments = {"department": ["GROCERY", "PRODUCE"] * 30, "brand": ["National"] * 60}
    pl.DataFrame({"product_id": products, **departments}).write_parquet(folder / "products.parquet")
    rows = pl.DataFrame(
        {
            "household_id": rng.integers(880, 940, 1500),
            "product_id": rng.choice(products, 1500),
            "quantity": rng.geometric(0.7, 1500),
            "transaction_timestamp": datetime(2017, 1, 1)
            + pl.Series(np.sort(rng.integers(0, 31e6, 1500)) * 1000, dtype=pl.Duration("ms")),
        }
    )
    rows[:1450].write_parquet(folder / "transactions.parquet")
    rows[1450:].write_parquet(folder / "today.parquet")
    return {str(product) for product in products[1::2]}


def test_the_guides_commands_run(run, serve, tmp_path):
    produce, answers = write_groceries(tmp_path), []
    commands = "".join(re.findall(r"```sh\n(.*?)```", PAGE, re.S)).replace("\\\n", "")
    for program, *words in map(shlex.split, commands.splitlines()):
        if words[0] == "serve":
            url = serve(*words[1:]).url
        elif program == "recsys":
            assert run(*words).exit_code == 0
        else:
            address = words[0].replace("http://127.0.0.1:8000", url)
            curl = [program, "--fail", "--noproxy", "*", address, *words[1:]]
            answers.append(json.loads(subprocess.check_output(curl)))
    own, basket, similar, receipt = answers
    assert own["known_user"]
    assert [len(answer["items"]) for answer in (own, basket, similar)] == [5, 5, 5]
    assert {row["item"] for row in basket["items"]} <= produce
    assert receipt == {"recorded": 1, "repeated": 0, "unknown_items": []}
    assert len(Recommender.load().events) == 1501

    exec(re.search(r"```python\n(.*?)```", PAGE, re.S)[1], names := {})
    assert len(names["newer"].events) == 1502


def test_the_stated_limits_are_the_real_ones():
    for name, limit in [
        ("`n`", messages.MOST_N),
        ("`basket`", messages.MOST_HISTORY),
        ("`among`", messages.MOST_ROWS),
        ("Users of one list", messages.MOST_USERS),
        ("An id", entries.LONGEST_ID),
        ("Kinds of event", entries.MOST_KINDS),
    ]:
        assert re.search(rf"{name}[^|\n]*\| {limit:,} ", PAGE)
