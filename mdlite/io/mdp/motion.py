"""The keys that remove, drive or impose motion. An InputError from here refuses dynamics alone."""

from collections.abc import Iterator

from mdlite.io.mdp.entries import Assignment, Entries


def assignments(entries: Entries) -> Iterator[Assignment]:
    yield from _center_of_mass(entries)
    if any(accelerations := entries.reals("accelerate")):
        groups = entries.words("acc-grps")
        entries.require_count("accelerate", 3 * len(groups), "x, y and z for each of acc-grps")
        vectors = zip(accelerations[::3], accelerations[1::3], accelerations[2::3])
        yield "accelerations", "acc-grps", tuple(zip(groups, vectors))
    if any(rates := entries.reals("deform")):
        entries.require_count("deform", 6, "a(x), b(y), c(z), b(x), c(x) and c(y)")
        yield "deformation", "deform", tuple(rates)
        yield "add_flow", "deform-init-flow", entries.boolean("deform-init-flow")


def _center_of_mass(entries: Entries) -> Iterator[Assignment]:
    mode = entries.choice("comm-mode", {"Linear": "linear", "Angular": "angular", "None": ""})
    if not mode:
        return
    yield "drift_removal_interval", "nstcomm", abs(entries.integer("nstcomm"))
    if entries.integer("nstcomm"):
        yield "drift_removal_mode", "comm-mode", mode
        if not entries.is_any("comm-grps", ["System"]):
            yield "drift_removal_groups", "comm-grps", tuple(entries.words("comm-grps"))
