"""Where compiled kernels are kept between processes."""

import hashlib
import logging
import os
import platform
import sys
from functools import cache
from importlib.metadata import version
from pathlib import Path

logger = logging.getLogger("gpudt")
LAST_TO_COMPILE = {"cpu": "*split_level*", "cuda": "scatter*"}


@cache
def folder() -> Path:
    """One folder for each state of the kernels' source: Numba's own cache watches one file only."""
    digest = hashlib.sha256(f"{sys.version} {platform.machine()} {version('numba')}".encode())
    for source in sorted(Path(__file__).parent.rglob("*.py")):
        digest.update(source.read_bytes())
    root = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    return Path(root).expanduser() / "gpudt" / digest.hexdigest()[:16]


@cache
def holds(device: str, training: bool) -> bool:
    """Whether an earlier process compiled the kernels that grow trees, or those that predict."""
    return any((folder() / device).rglob(LAST_TO_COMPILE[device] if training else "*descend*"))


@cache
def announce(device: str) -> None:
    logger.warning(
        "Compiling gpudt's %s kernels. This happens once; they are kept in %s.", device, folder()
    )
