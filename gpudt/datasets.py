"""The textbook's examples, and generated tables. Each function returns `(X, y)`."""

from __future__ import annotations

from itertools import product
from typing import Any

import numpy as np

from gpudt_kernels.arrays import Array

YES_NO = ["F", "T"]
RESTAURANT = {
    "Alt": YES_NO,
    "Bar": YES_NO,
    "Fri": YES_NO,
    "Hun": YES_NO,
    "Pat": ["None", "Some", "Full"],
    "Price": ["$", "$$", "$$$"],
    "Rain": YES_NO,
    "Res": YES_NO,
    "Type": ["French", "Thai", "Burger", "Italian"],
    "Est": ["0-10", "10-30", "30-60", ">60"],
}


def restaurant() -> tuple[Array, Array]:
    """The 12 examples of Russell and Norvig, chapter 18: will we wait for a table?"""
    return _parse(
        list(RESTAURANT),
        """T F F T Some $$$ F T French  0-10  T
           T F F T Full $   F F Thai    30-60 F
           F T F F Some $   F F Burger  0-10  T
           T F T T Full $   F F Thai    10-30 T
           T F T F Full $$$ F T French  >60   F
           F T F T Some $$  T T Italian 0-10  T
           F T F F None $   T F Burger  0-10  F
           F F F T Some $$  T T Thai    0-10  T
           F T T F Full $   T F Burger  >60   F
           T T T T Full $$$ F T Italian 10-30 F
           F F F F None $   F F Thai    0-10  F
           T T T T Full $   F F Burger  30-60 T""",
    )


def play_tennis() -> tuple[Array, Array]:
    """The 14 days of Quinlan (1986), as in Mitchell's Machine Learning."""
    return _parse(
        ["Outlook", "Temperature", "Humidity", "Wind"],
        """Sunny    Hot  High   Weak   No
           Sunny    Hot  High   Strong No
           Overcast Hot  High   Weak   Yes
           Rain     Mild High   Weak   Yes
           Rain     Cool Normal Weak   Yes
           Rain     Cool Normal Strong No
           Overcast Cool Normal Strong Yes
           Sunny    Mild High   Weak   No
           Sunny    Cool Normal Weak   Yes
           Rain     Mild Normal Weak   Yes
           Sunny    Mild Normal Strong Yes
           Overcast Mild High   Strong Yes
           Overcast Hot  Normal Weak   Yes
           Rain     Mild High   Strong No""",
    )


def make_restaurant(
    n_rows: int = 100, *, n_redundant: int = 0, hidden: tuple[str, ...] = (), random_state: int = 0
) -> tuple[Array, Array]:
    """Uniform random restaurants, labelled by the textbook's true function.

    `n_redundant` adds random attributes. Hiding attributes makes the function non-realizable.
    """
    if unknown := set(hidden) - RESTAURANT.keys():
        raise ValueError(f"hidden has {sorted(unknown)}; the attributes are {list(RESTAURANT)}.")
    random = np.random.default_rng(random_state)
    domains = RESTAURANT | {f"Random{i + 1}": YES_NO for i in range(n_redundant)}
    x = {name: random.choice(values, n_rows) for name, values in domains.items()}
    alt, bar, fri, hun, rain, res = (
        x[n] == "T" for n in ("Alt", "Bar", "Fri", "Hun", "Rain", "Res")
    )
    if_full = np.select(
        [x["Est"] == "0-10", x["Est"] == "10-30", x["Est"] == "30-60"],
        [True, ~hun | ~alt | rain, np.where(alt, fri, res | bar)],
        False,
    )
    wait = (x["Pat"] == "Some") | ((x["Pat"] == "Full") & if_full)
    return _records({k: v for k, v in x.items() if k not in hidden}), np.where(wait, "T", "F")


def make_parity(n_inputs: int = 2, *, repeats: int = 10) -> tuple[Array, Array]:
    """The truth table of parity (XOR for two inputs), repeated."""
    X = _truth_table(n_inputs, repeats)
    return X, X.sum(axis=1) % 2


def make_majority(n_inputs: int = 3, *, repeats: int = 1) -> tuple[Array, Array]:
    """The truth table of "more than half the inputs are true", repeated."""
    X = _truth_table(n_inputs, repeats)
    return X, (2 * X.sum(axis=1) > n_inputs).astype(np.int64)


def make_dice(n_rows: int = 1000, *, random_state: int = 0) -> tuple[Array, Array]:
    """Rolls of fair dice, beside attributes that say nothing about them."""
    random = np.random.default_rng(random_state)
    x = {
        "Colour": random.choice(["blue", "green", "red", "white"], n_rows),
        "Weight": random.normal(4, 0.3, n_rows).round(2),
        "Time": random.uniform(0, 24, n_rows).round(2),
    }
    return _records(x), random.integers(1, 7, n_rows)


def make_dense(
    n_rows: int = 100_000, n_columns: int = 28, *, n_classes: int | None = 2, random_state: int = 0
) -> tuple[Array, Array]:
    """Float32 normal noise in which up to 12 columns drive the target through a tanh network.

    With `n_classes=None` the target is the network's noisy output, for regression.
    """
    random = np.random.default_rng(random_state)
    n_inputs = min(12, n_columns)
    inner = random.standard_normal((n_inputs, 8), np.float32) / np.float32(n_inputs**0.5)
    outer = random.standard_normal(8, np.float32)
    X = random.standard_normal((n_rows, n_columns), np.float32)
    signal = np.tanh(X[:, :n_inputs] @ inner * 2) @ outer
    y = signal / np.linalg.norm(outer) + random.normal(0, 0.4, n_rows)
    if n_classes is None:
        return X, y
    return X, np.searchsorted(np.quantile(y, np.arange(1, n_classes) / n_classes), y)


def _truth_table(n_inputs: int, repeats: int) -> Array:
    return np.array(list(product([False, True], repeat=n_inputs)) * repeats)


def _parse(names: list[str], text: str) -> tuple[Array, Array]:
    *columns, y = np.array([line.split() for line in text.splitlines()]).T
    return _records(dict(zip(names, columns, strict=True))), y.astype(f"U{max(map(len, y))}")


def _records(columns: dict[str, Any]) -> Array:
    """Named columns without a dataframe library: a NumPy structured array."""
    dtype = [(name, column.dtype) for name, column in columns.items()]
    return np.rec.fromarrays(list(columns.values()), dtype).view(np.ndarray)
