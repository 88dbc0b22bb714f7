"""A replica's state as a checkpoint holds it. The keys and the names of variables here are part of that format.

The portable part is physics, and always opens. The exact part is what else gives the same bits; it is used only if
it has this version's layout.
"""

from dataclasses import asdict, replace
from typing import Any, NamedTuple

from mdlite.engine.diagnostics.jig_checks import adjusted_jigs
from mdlite.engine.pair_list.policy import ListPolicy
from mdlite.engine.state import Snapshot, State, snapshot_of
from mdlite.engine.stepping.replica import ReplicaSpecification
from mdlite.engine.stepping.steering import ADJUSTABLE
from mdlite.engine.stepping.stepper import Stepper

LAYOUT = 1  # of the exact part; it changes with the meaning of the State's rows or of the list's policy


class SavedState(NamedTuple):
    portable: dict[str, Any]
    exact: dict[str, Any]


def save(stepper: Stepper) -> list[SavedState]:
    """All that each replica's future depends on, besides the system and the settings that it started with.

    It must be written before the next step, since some of its arrays are the device's own.
    """
    saved, systems, status = [], stepper.current_systems(), stepper.status
    for replica, system, policy, must_search in zip(stepper.replicas, systems, status.policies, status.must_search):
        state, executor = stepper.state, replica.executor
        snapshot = {name: executor.read(array) for name, array in state.variables.items()}
        snapshot |= {rows.name: executor.view(rows)[:, :3] for rows in state.rows()}
        portable = {
            **{"step": status.step, "seed": replica.seed, "mesh_box": stepper.template.system.box},
            **{name: getattr(system, name) for name in ("positions", "velocities", "box", "jigs")},
            "settings": {name: getattr(replica.settings, name) for name in ("start_time", *ADJUSTABLE)},
            "variables": {name: snapshot[name] for name in state.variables},
        }
        if system.metadynamics:  # for a new run that starts from this one
            portable["metadynamics"] = system.metadynamics
        if not stepper.plan.stores_plain_velocities:
            portable["stored_velocities"] = snapshot[state.velocities.name]
        exact = {
            **{"layout": LAYOUT, "policy": asdict(policy), "list_costs": stepper.list_costs},
            **{"must_search": must_search, "rows": {name: snapshot[name] for name in _exact_rows(state)}},
        }
        saved.append(SavedState(portable, exact))
    return saved


def restore(stepper: Stepper, saved: list[SavedState]) -> bool:
    """From any step and any device. Returns whether the exact part could be used."""
    specifications, snapshots, policies = [], list[Snapshot](), list[ListPolicy | None]()
    usable = all(
        exact.get("layout") == LAYOUT and exact["rows"].keys() == _exact_rows(stepper.state) for _, exact in saved
    )
    for (system, settings, _, name), (portable, exact) in zip(stepper.specifications, saved, strict=True):
        system = replace(system, jigs=adjusted_jigs(system.jigs, portable["jigs"]))
        specifications.append(
            ReplicaSpecification(system, replace(settings, **portable["settings"]), portable["seed"], name)
        )
        velocities = portable.get("stored_velocities", portable["velocities"])
        rows = exact["rows"] if usable else snapshot_of(portable["positions"], portable["box"])
        snapshots.append(rows | {stepper.state.velocities.name: velocities} | portable["variables"])
        policies.append(ListPolicy(**exact["policy"]) if usable and exact["list_costs"] == stepper.list_costs else None)
    first, template = saved[0].portable, stepper.template
    template = template._replace(
        system=replace(template.system, box=first.get("mesh_box", template.system.box)),
        settings=replace(template.settings, **first["settings"]),
    )
    must_search = [not usable or exact["must_search"] for _, exact in saved]
    stepper.go_to(first["step"], template, specifications, snapshots, policies, must_search)
    return usable


def _exact_rows(state: State) -> set[str]:
    """The portable velocities are exact already."""
    return {rows.name for rows in state.rows() if rows is not state.velocities}
