"""The sizes past which gpudt refuses, set by the integer types that its kernels use."""

MAX_ROWS = 2**31 - 1
MAX_COLUMNS = 2**20
MAX_CLASSES = 2**16 - 1
MAX_CATEGORIES = 2**24 - 1  # in one column; their codes must be exact in float32
MAX_MODEL_BYTES = 2**30  # parsing a model file takes several times its size in memory
MAX_TARGET = 1e100  # squared errors must stay finite


def refuse_over(limit: int, count: int, what: str, advice: str = "") -> None:
    if count > limit:
        raise ValueError(f"There are {count:,} {what}; the limit is {limit:,}. {advice}".strip())
