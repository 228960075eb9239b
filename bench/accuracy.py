"""The default trees' accuracy on public tables, beside recorded figures of C5.0 and rpart.

python bench/accuracy.py FOLDER, where FOLDER holds NAME.parquet with a column named target.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold, StratifiedKFold
from timing import header, row

import gpudt

# Percent correct and mean leaves of C5.0 (R C50 0.2, defaults), on the same folds.
C50 = {
    "vote": (96.55, 5), "titanic": (81.03, 17), "car": (97.63, 48), "tic-tac-toe": (94.05, 36),
    "credit-g": (73.60, 64), "soybean": (92.53, 55), "kr-vs-kp": (99.31, 26),
    "mushroom": (99.95, 8), "splice": (94.42, 55), "nursery": (99.44, 156),
    "spambase": (93.02, 68), "shuttle": (99.92, 16), "magic": (85.27, 264), "adult": (87.03, 109),
    "bank-marketing": (91.38, 252), "letter": (88.31, 1169), "connect-4": (80.07, 3630),
}  # fmt: skip
RPART_R2 = {"abalone": 0.468, "california-housing": 0.735, "diamonds": 0.973}


def evaluate(name, estimator, splitter):
    """The targets, their out-of-fold predictions, and the mean number of leaves."""
    X = pd.read_parquet(Path(sys.argv[1]) / f"{name}.parquet")
    y = X.pop("target")
    folds = splitter(10, shuffle=True, random_state=0)
    result = gpudt.cross_validate(estimator, X, y, cv=folds, return_estimator=True)
    return y.to_numpy(), result.predictions, np.mean([e.get_n_leaves() for e in result.estimators])


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "The least populated class")
    header("Classification", "Table", "gpudt, %", "Leaves", "C5.0, %", "Leaves")
    results = []
    for name, theirs in C50.items():
        y, predicted, leaves = evaluate(name, gpudt.DecisionTreeClassifier(), StratifiedKFold)
        results.append((100 * np.mean(y == predicted), leaves, *theirs))
        row(name, *map(format, results[-1], [".2f", ".0f"] * 2))
    means = np.where([1, 0] * 2, np.mean(results, axis=0), np.exp(np.log(results).mean(axis=0)))
    row("**Mean** (geometric for leaves)", *map(format, means, [".2f", ".0f"] * 2))

    header("Regression", "Table", "gpudt, R²", "Leaves", "rpart, R²")
    for name, theirs in RPART_R2.items():
        y, predicted, leaves = evaluate(name, gpudt.DecisionTreeRegressor(), KFold)
        row(name, r2_score(y, predicted), f"{leaves:.0f}", theirs)
