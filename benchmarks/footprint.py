"""Resident memory, native allocations included. It is measured on Linux only."""

import ctypes
import gc
import re
from pathlib import Path


def _status(field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def resident(field="VmRSS"):
    """Return the bytes in use, once what is free has gone back to the system."""
    gc.collect(0)
    ctypes.CDLL(None).malloc_trim(0)
    return _status(field)


def peak_of(work):
    """Return what `work()` does, and the most bytes that it held beyond those in use before."""
    before = resident()
    Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
    result = work()
    return result, max(0, _status("VmHWM") - before)
