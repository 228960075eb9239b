"""Make the README's pictures: python docs/pictures.py [FOLDER]"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import gpudt


def main(folder: Path) -> None:
    X, y = gpudt.datasets.make_restaurant(1000)
    X.dtype.names = (
        *("Alternative", "Bar", "Friday", "Hungry", "Patrons"),
        *("Price", "Raining", "Reservation", "Type", "Wait estimate"),
    )
    y = np.where(y == "T", "wait", "leave")
    tree = gpudt.DecisionTreeClassifier(splits="multiway")
    (folder / "tree.svg").write_text(tree.fit(X, y).to_svg(max_depth=3), encoding="utf-8")

    sizes = [10, 20, 35, 50, 75, 100, 150, 200, 300, 400]
    figure = Figure(figsize=(6.4, 3.8), layout="constrained")
    gpudt.learning_curve(tree, X, y, train_sizes=sizes).plot(figure.subplots())
    figure.savefig(folder / "curve.png", dpi=140)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent)
