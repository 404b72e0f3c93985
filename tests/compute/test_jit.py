"""The kernels' cache, tried on a small package of its own."""

import os
import subprocess
import sys

KERNEL = """
from numba import int64
from recsys.compute.jit import kernel
from toy.middle import scaled

@kernel(int64)
def run(x):
    return scaled(x)

print(run(1), len(run.compiled.stats.cache_hits))
"""
MIDDLE = """
from recsys.compute.jit import inner
from toy import sizes

@inner
def scaled(x):
    return sizes.WIDTH * x
"""


def test_the_cache_follows_edits_to_imported_modules_and_outlives_damage(tmp_path):
    toy = tmp_path / "toy"
    toy.mkdir()
    for name, text in {"top": KERNEL, "middle": MIDDLE, "sizes": "WIDTH = 2"}.items():
        (toy / f"{name}.py").write_text(text)
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path]),
        "NUMBA_CACHE_DIR": str(tmp_path / "cache"),
    }

    def result_and_hits():
        command = [sys.executable, "-c", "import toy.top"]
        return subprocess.check_output(command, env=environment, text=True).split()

    assert result_and_hits() == ["2", "0"]
    (toy / "sizes.py").write_text("WIDTH = 30")
    assert result_and_hits() == ["30", "0"]
    for suffix in ("nbi", "nbc"):
        for path in tmp_path.rglob(f"*.{suffix}"):
            path.write_bytes(b"")
        assert result_and_hits() == ["30", "0"]
    assert result_and_hits() == ["30", "1"]
