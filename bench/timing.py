"""What the benchmarks share: a stopwatch and Markdown tables."""

import time


def best_time(job, repeats=3, patience=4.0):
    """The least of up to `repeats` runs, in seconds. Slow jobs stop once `patience` is spent."""
    times = []
    while len(times) < repeats and sum(times) < patience:
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def in_turns(*jobs, rounds):
    """Each job's best time. They take turns, so that a busy spell on the machine slows them all."""
    times = [[best_time(job, 1) for job in jobs] for _ in range(rounds)]
    return [min(column) for column in zip(*times, strict=True)]


def text(cell):
    if isinstance(cell, float):
        return f"{cell:,.0f}" if cell >= 100 else f"{cell:#.3g}"
    return "" if cell is None else str(cell)


def row(*cells):
    print("| " + " | ".join(map(text, cells)) + " |", flush=True)


def header(title, *names):
    print(f"\n### {title}\n")
    row(*names)
    row("---", *["---:"] * (len(names) - 1))
