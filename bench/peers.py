"""The peers, each set up for its best speed on one entropy tree, with every core.

A peer takes the table as a `Data`, and gives `train(rows)`, whose result has `predict(rows)`.
Whatever it does to the table first (encoding, binning) happens once a job, inside the timing.
"""

import logging
import os
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold

CORES = os.cpu_count()


class Data(NamedTuple):
    X: object  # a float32 array, or a pandas frame with category columns
    y: np.ndarray
    depth: int | None
    weights: np.ndarray | None = None
    criterion: str = "entropy"

    @property
    def regression(self):
        return self.y.dtype.kind == "f"


def take(X, rows):
    return X if rows is None else X.iloc[rows] if isinstance(X, pd.DataFrame) else X[rows]


def as_matrix(X):
    """Float32 values, with categories as their codes; and which columns those are."""
    if not isinstance(X, pd.DataFrame):
        return X, []
    categorical = [
        i for i, dtype in enumerate(X.dtypes) if not pd.api.types.is_numeric_dtype(dtype)
    ]
    matrix = np.empty(X.shape, np.float32)
    for i, name in enumerate(X):
        codes = X[name].astype("category").cat.codes if i in categorical else None
        matrix[:, i] = X[name] if codes is None else np.where(codes < 0, np.nan, codes)
    return matrix, categorical


def scikit_learn(data):
    from sklearn import tree

    X, categorical = as_matrix(data.X)
    native = categorical and (data.regression or data.y.max() < 2)  # else it gets them as numbers
    options = {"categorical_features": categorical} if native else {}
    kind = tree.DecisionTreeRegressor if data.regression else tree.DecisionTreeClassifier
    options["criterion"] = (
        "squared_error" if data.regression else "gini" if data.criterion == "gini" else "entropy"
    )

    def train(rows):
        weights = None if data.weights is None else take(data.weights, rows)
        model = kind(max_depth=data.depth, **options).fit(
            take(X, rows), take(data.y, rows), weights
        )
        return lambda rows: model.predict(take(X, rows))

    return train


def ydf(data):
    import ydf

    frame = pd.DataFrame(data.X).rename(columns=str).assign(label=data.y)
    columns = {
        name: (
            x if pd.api.types.is_numeric_dtype(x) else x.astype(object).fillna("").astype("S")
        ).to_numpy()
        for name, x in frame.items()
    }
    if data.weights is not None:
        columns["weight"] = data.weights
    ydf.verbose(0)
    logging.disable(logging.WARNING)  # it doubts categories that look like numbers

    def train(rows):
        model = ydf.CartLearner(
            label="label",
            task=ydf.Task.REGRESSION if data.regression else ydf.Task.CLASSIFICATION,
            weights=None if data.weights is None else "weight",
            max_depth=-1 if data.depth is None else data.depth + 1,  # it counts the root
            min_examples=1,
            min_vocab_frequency=1,
            validation_ratio=0.0,
            num_threads=CORES,
        ).train({name: take(column, rows) for name, column in columns.items()})
        return lambda rows: model.predict({name: take(x, rows) for name, x in columns.items()})

    return train


def xgboost(data):
    import xgboost as xgb

    X, categorical = as_matrix(data.X)
    types = ["c" if i in categorical else "q" for i in range(X.shape[1])]
    options = {"feature_types": types, "enable_categorical": True}
    whole = xgb.QuantileDMatrix(X, data.y, weight=data.weights, **options)
    parameters = {
        "objective": "reg:squarederror" if data.regression else "binary:logistic",
        "max_depth": data.depth or 0,
        "max_leaves": 0 if data.depth else len(X),
        "min_child_weight": 0,
        "reg_lambda": 0,
        "nthread": CORES,
    }

    def train(rows):
        sample = (
            whole
            if rows is None
            else xgb.QuantileDMatrix(X[rows], data.y[rows], ref=whole, **options)
        )
        model = xgb.train(parameters, sample, 1)
        return lambda rows: model.inplace_predict(X[rows])

    return train


def lightgbm(data):
    import lightgbm as lgb

    X, categorical = as_matrix(data.X)
    parameters = {
        "objective": "regression" if data.regression else "binary",
        "max_depth": data.depth or -1,
        "num_leaves": 2**data.depth if data.depth else min(len(X) // 4, 131072),
        "min_data_in_leaf": 1,
        "min_sum_hessian_in_leaf": 1e-3,
        "force_col_wise": True,  # faster here than row-wise, and skips the trial of both
        "num_threads": CORES,
        "verbose": -1,
    }
    whole = lgb.Dataset(
        X,
        data.y,
        weight=data.weights,
        categorical_feature=categorical,
        params=parameters,
    )

    def train(rows):
        sample = whole if rows is None else whole.construct().subset(rows.tolist())
        model = lgb.train(parameters, sample, 1, keep_training_booster=True)
        return lambda rows: model.predict(X[rows])

    return train


PEERS = {"scikit-learn": scikit_learn, "YDF": ydf, "XGBoost": xgboost, "LightGBM": lightgbm}


def run_peer(name, job, data):
    """`job` is "fit", "folds" (10) or "curve" (10 folds x 10 sizes), with held-out predictions."""
    train = PEERS[name](data)
    if job == "fit":
        return train(None)
    random, tasks = np.random.default_rng(0), []
    for rows, test in StratifiedKFold(10, shuffle=True, random_state=0).split(data.y, data.y):
        shuffled = random.permutation(rows) if job == "curve" else None
        shares = range(1, 11) if job == "curve" else ()
        tasks += [(np.sort(shuffled[: len(rows) * s // 10]), test) for s in shares] or [
            (rows, test)
        ]
    # scikit-learn's tree uses one core and releases the GIL, so its folds run side by side.
    with ThreadPoolExecutor(CORES) as pool:
        each = pool.map if name == "scikit-learn" else map
        return list(each(lambda task: train(task[0])(task[1]), tasks))


def run_gpudt(job, data, **options):
    import gpudt

    kind = gpudt.DecisionTreeRegressor if data.regression else gpudt.DecisionTreeClassifier
    criterion = "squared_error" if data.regression else data.criterion
    tree = kind(criterion, **{"prune": None, "max_depth": data.depth, "device": "cpu", **options})
    if job == "fit":
        return tree.fit(data.X, data.y, data.weights)
    return (gpudt.cross_validate if job == "folds" else gpudt.learning_curve)(tree, data.X, data.y)
