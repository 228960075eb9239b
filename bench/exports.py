"""Time each export of a large tree: python bench/exports.py [LEAVES]"""

import gc
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from timeit import repeat

import gpudt


def main(n_leaves: int) -> None:
    X, y = gpudt.datasets.make_dense(n_leaves, 8, n_classes=None)
    # Distinct targets and no pruning give each row a leaf.
    tree = gpudt.DecisionTreeRegressor(prune=None).fit(X, y)
    with TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        actions: dict[str, Callable[[], object]] = {
            "save": lambda: tree.save(path),
            "load": lambda: gpudt.load(path),
            "to_text": tree.to_text,
            "to_rules": tree.to_rules,
            "to_svg": tree.to_svg,
            "to_sql": tree.to_sql,
        }
        print(f"{tree.get_n_leaves():,} leaves, depth {tree.get_depth()}; best of 3")
        for name, action in actions.items():
            print(f"{name:9}{min(repeat(action, gc.enable, number=1, repeat=3)):6.2f} s")
        print(f"file     {path.stat().st_size / 1e6:6.1f} MB")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 100_000)
