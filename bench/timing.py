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


def row(*cells):
    def text(cell):
        return (
            "" if cell is None else f"{cell:#.3g}".rstrip(".") if isinstance(cell, float) else cell
        )

    print("| " + " | ".join(str(text(cell)) for cell in cells) + " |", flush=True)


def header(title, *names):
    print(f"\n### {title}\n")
    row(*names)
    row("---", *["---:"] * (len(names) - 1))
