"""The shape of the source, as docs/architecture.md draws it."""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

import recsys

ROOT = Path(recsys.__file__).parent
FRONT_ENDS = {"cli", "ui", "server"}
NAMING_COMMANDS = {"errors", "compute.cluster", "ui.pages.production"}
LAYERS = [
    {"errors", "progress"},
    {"options"},
    {"compute"},
    {"dataset"},
    {"storage"},
    {"completion"},
    {"items"},
    {"lists"},
    {"reading"},
    {"charts"},
    {"model"},
    {"explain", "tables"},
    {"estimators", "personal"},
    {"pipeline"},
    {"audiences"},
    {"taste", "recommender"},
    {"evaluation", "production"},
    {"ui", "server"},
    {"cli"},
    {"__main__"},
]
LEVELS = {part: level for level, parts in enumerate(LAYERS) for part in parts}
SOURCES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts): path
    for path in ROOT.rglob("*.py")
    if path != ROOT / "__init__.py"
}


def part_of(module):
    return module.split(".")[0]


def imports(path):
    """The package's modules that a file imports when it runs, however late."""
    tree = ast.parse(path.read_text())
    tree.body = [node for node in tree.body if "TYPE_CHECKING:" not in ast.unparse(node)[:18]]
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "recsys":
            for name in node.names:
                named = f"{node.module}.{name.name}".removeprefix("recsys.")
                if named in SOURCES:
                    yield named
                elif node.module != "recsys":
                    yield node.module.removeprefix("recsys.")


def test_imports_run_downwards():
    edges = {(name, used) for name, path in SOURCES.items() for used in imports(path)}
    assert ("recommender", "model.trained") in edges
    assert not [(a, b) for a, b in edges if LEVELS[part_of(b)] > LEVELS[part_of(a)]]


def test_no_imports_form_a_circle():
    uses = {name: {*imports(path)} for name, path in SOURCES.items()}
    assert {*TopologicalSorter(uses).static_order()} >= uses.keys()


def test_front_ends_use_only_the_public_api():
    public = {*FRONT_ENDS, "errors", "progress", "charts", "evaluation.wording", "options"}
    inside = [
        (name, used)
        for name, path in SOURCES.items()
        for used in imports(path)
        if part_of(name) in FRONT_ENDS and not {used, part_of(used)} & public
    ]
    assert not inside
    assert all(getattr(recsys, name) is not None for name in recsys.__all__)


def test_the_library_names_no_flag_and_prints_nothing():
    for name, path in SOURCES.items():
        if part_of(name) not in ("cli", "options") and name not in NAMING_COMMANDS:
            assert not re.findall(r"(?<![\w-])(?<!var\()--[a-z]+\b(?!:)", path.read_text()), name
        if part_of(name) not in FRONT_ENDS:
            assert not re.findall(r"\bprint\(", path.read_text()), name


def test_no_two_classes_share_a_name():
    texts = (path.read_text() for path in SOURCES.values())
    names = [name for text in texts for name in re.findall(r"^class (\w+)", text, re.MULTILINE)]
    assert len(names) > 100
    assert not {name for name in names if names.count(name) > 1}
