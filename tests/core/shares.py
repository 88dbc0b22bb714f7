"""Run the shares of the CPU's work one by one, so that a missing barrier shows without luck or many cores."""

import ctypes
import random
from unittest.mock import patch

from mdlite.backends.cpu import layout
from mdlite.backends.cpu.team import NATIVE_KERNEL, Team


def in_random_order():
    """Of all the orders that the barriers allow."""
    shuffler = random.Random(1)

    def run(team, job, progress, only_begins=False):
        if only_begins:
            return
        table, starts, kinds = (
            ctypes.cast(job[word], ctypes.POINTER(ctypes.c_int64))
            for word in (layout.TABLE, layout.STARTS, layout.KINDS)
        )
        shares, beside = team._threads * int(team._control._words[layout.SHARES_PER_THREAD]), []
        for phase in range(job[layout.PHASES]):
            due = [(phase, share) for share in shuffler.sample(range(shares), shares)]
            if kinds[phase] == layout.BESIDE:
                beside = due
                continue
            count = len(beside) if kinds[phase] == layout.JOINING else len(beside) // 3
            due, beside = due + beside[:count], beside[count:]
            for own, share in shuffler.sample(due, len(due)):
                for row in range(starts[own], starts[own + 1]):
                    NATIVE_KERNEL(table[2 * row])(table[2 * row + 1], share, shares)
        progress[layout.DONE] += 1

    return patch.object(Team, "run", run)
