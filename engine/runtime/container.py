"""A container's limits on CPUs and memory. Linux's usual figures are those of the whole host."""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

MOUNT, OWN_GROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
# The files of cgroup version 2, and then those of version 1.
CPU_FILES = (("cpu.max",), ("cpu.cfs_quota_us", "cpu.cfs_period_us"))
MEMORY_FILES = (("memory.max", "memory.current", ""), ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"))
UNLIMITED_BYTES = 2**60  # version 1 writes a number near 2**63 for no limit


def cpu_limit() -> int | None:
    """How many CPUs the process may keep busy, rounded up. None if it has no quota."""
    limits = []
    for folder in _groups("cpu"):
        for names in CPU_FILES:
            with suppress(OSError, ValueError):  # the file of the other version, or "max"
                quota, period = map(int, " ".join(_read(folder / name) for name in names).split())
                if quota > 0:
                    limits.append(math.ceil(quota / period))
    return min(limits, default=None)


def free_memory() -> int | None:
    """How many more bytes the process may take before it is killed. None if it has no limit."""
    free = []
    for folder in _groups("memory"):
        for limit_file, usage_file, prefix in MEMORY_FILES:
            with suppress(OSError, ValueError):
                limit = int(_read(folder / limit_file))
                if limit < UNLIMITED_BYTES:
                    free.append(limit - _held_bytes(folder, usage_file, prefix))
    return max(0, min(free)) if free else None


def _held_bytes(folder: Path, usage_file: str, prefix: str) -> int:
    """The group's usage less its cache of files, which the kernel drops before it kills anything."""
    used = 0
    with suppress(OSError):
        used = int(_read(folder / usage_file))
        counts = dict(line.split() for line in _read(folder / "memory.stat").splitlines())
        used -= sum(int(counts.get(prefix + kind, 0)) for kind in ("active_file", "inactive_file"))
    return used


def _groups(controller: str) -> Iterator[Path]:
    """The folders of the process's group and of those above it, any of which may set a limit."""
    yield from (MOUNT, MOUNT / controller)
    with suppress(OSError):
        for line in _read(OWN_GROUPS).strip().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                own = Path(path.lstrip("/"))
                yield from (MOUNT / controllers / group for group in (own, *own.parents))


def _read(path: Path) -> str:
    return path.read_text("utf-8")
