"""What changed between two sweeps."""

from collections.abc import Iterator, Mapping, Sequence

from mdlite.benchmark.measurement import Measurement
from mdlite.benchmark.table import aligned, figure


def differences(old: Mapping[str, str], new: Mapping[str, str]) -> Iterator[str]:
    for name in {**old, **new}:
        if old.get(name) != new.get(name):
            yield f"{name} was {old.get(name, 'absent')}, and is {new.get(name, 'absent')}"


def compared(old: Sequence[Measurement], new: Sequence[Measurement]) -> str:
    before = {each.case: each for each in old}
    rows, notes = [["Combination", "Verdict", "Old µs/step", "New µs/step", "Speed"]], []
    for now in new:
        then = before.pop(now.case, None)
        times = [figure(each.microseconds_per_step) if each and each.rounds else "-" for each in (then, now)]
        change = ""
        if then and then.rounds and now.rounds:
            change = f"{then.microseconds_per_step / now.microseconds_per_step - 1:+.1%}"
            settings = ({"device": each.device, **each.settings} for each in (then, now))
            notes += [f"{now.case}: {difference}." for difference in differences(*settings)]
        rows.append([str(now.case), _verdict(then, now), *times, change])
    if before:
        notes.append(f"{len(before)} of the old combinations were not measured again.")
    return "\n".join([aligned(rows, left=2), *notes])


def _verdict(old: Measurement | None, new: Measurement) -> str:
    """A change counts only if the two ranges of rounds do not overlap."""
    if old is None:
        return "new"
    if not new.rounds:
        return "no longer runs" if old.rounds else "does not run"
    if not old.rounds:
        return "now runs"
    if min(len(old.rounds), len(new.rounds)) < 2:
        return "spread unknown"
    if max(new.rounds) < min(old.rounds):
        return "faster"
    return "slower" if min(new.rounds) > max(old.rounds) else "within the spread"
