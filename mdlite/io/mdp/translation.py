"""From GROMACS's keys to the fields of Settings."""

import math
from itertools import islice
from pathlib import Path
from typing import Any

from mdlite.errors import InputError, warn
from mdlite.io.mdp import free_energy, keys, long_range, motion, pull
from mdlite.io.mdp.entries import BOOLEANS, Entries, plain
from mdlite.io.text import is_number
from mdlite.io.topology import DistanceRestraints, TopologyOptions
from mdlite.settings import Bath, Settings

# Keys that are a field under another name.
REALS = {
    "dt": "time_step",
    "tinit": "start_time",
    "gen-temp": "draw_temperature",
    "rcoulomb": "coulomb_cutoff",
    "ewald-rtol": "ewald_tolerance",
    "fourierspacing": "pme_spacing",
    "rvdw": "vdw_cutoff",
    "rvdw-switch": "vdw_switch",
    "tau-p": "barostat_time_constant",
    "emtol": "force_tolerance",
    "emstep": "first_minimizer_step",
    "compressed-x-precision": "frame_precision",
}
INTEGERS = {
    "nsteps": "steps",
    "init-step": "first_step",
    "pme-order": "pme_order",
    "lincs-order": "lincs_order",
    "lincs-iter": "lincs_iterations",
    "nstenergy": "energy_interval",
    "nstlog": "log_interval",
    "nstxout-compressed": "frame_interval",
    "nstxout": "position_interval",
    "nstvout": "velocity_interval",
    "nstfout": "force_interval",
}
AUTOMATIC_INTEGERS = {  # -1 leaves the choice to the engine
    "ld-seed": "seed",
    "gen-seed": "draw_seed",
    "nsttcouple": "thermostat_interval",
    "nstpcouple": "barostat_interval",
}

INTEGRATORS = {"md": "md", "md-vv": "md-vv", "sd": "sd", "steep": "steep", "cg": "l-bfgs", "l-bfgs": "l-bfgs"}
OTHER_INTEGRATORS = ("md-vv-avek", "bd", "sd2", "nm", "tpi", "tpic", "mimic")
THERMOSTATS = {name: name.lower() for name in ("no", "V-rescale", "Berendsen", "Nose-Hoover")} | {"yes": "berendsen"}
BAROSTATS = {name: name.lower() for name in ("no", "C-rescale", "Berendsen", "Parrinello-Rahman")}
BAROSTATS["Isotropic"] = "berendsen"  # its old name
BAROSTATS["MTTK"] = "parrinello-rahman"  # their equations differ by terms of the order 1/N
COUPLED_AXES = {  # how many values ref-p and compressibility take
    "isotropic": (1, "for all axes"),
    "semi-isotropic": (2, "x and y, then z"),
    "anisotropic": (6, "xx, yy, zz, xy, xz and yz"),
}
CONSTRAINTS = ("none", "h-bonds", "all-bonds", "h-angles", "all-angles")
PERIODIC = {"xyz": True, "xy": True, "no": False}
SHIFTS = {"Potential-shift": "potential-shift", "Potential-shift-Verlet": "potential-shift", "None": "none"}
VDW_MODIFIERS = SHIFTS | {"Force-switch": "force-switch", "Potential-switch": "potential-switch"}


def read_mdp(path: Path) -> tuple[Settings, TopologyOptions]:
    """The settings' notes are all about keys that do not act as they are written, so each is a warning too."""
    entries = Entries(path)
    settings, options = _Translation(entries).settings(), _topology_options(entries)
    for note in settings.notes:
        warn(note)
    return settings, options


def _topology_options(entries: Entries) -> TopologyOptions:
    def flags(key: str, prefix: str) -> list[str]:
        for word in entries.words(key):
            if not word.startswith(prefix) or word == prefix:
                raise entries.error(key, f"cannot use '{word}'. Write {prefix}NAME, with no space.")
        return [word.removeprefix(prefix) for word in entries.words(key)]

    mass_factor = entries.real("mass-repartition-factor")
    if mass_factor < 1:
        raise entries.error("mass-repartition-factor", f"{mass_factor:g} is too small. Use 1 or more.")
    return TopologyOptions(
        macros={name: value for name, _, value in (flag.partition("=") for flag in flags("define", "-D"))},
        include_folders=tuple(map(Path, flags("include", "-I"))),
        constraints=entries.choice("constraints", {name: name for name in CONSTRAINTS}),
        mass_factor=mass_factor,
        periodic=entries.choice("pbc", PERIODIC),
        wall_atom_types=long_range.wall_atom_types(entries),
        distance_restraints=_distance_restraints(entries),
        perturbed=free_energy.is_on(entries),
        coupling=free_energy.coupling(entries),
    )


def _distance_restraints(entries: Entries) -> DistanceRestraints | None:
    if not entries.choice("disre", {"no": False, "simple": True}):
        return None
    if entries.real("disre-tau") != 0 and not entries.is_any("integrator", ("steep", "cg", "l-bfgs")):
        raise entries.error("disre-tau", "time-averaged restraints are not supported, only 0.")
    equal = entries.choice("disre-weighting", {"Conservative": False, "Equal": True})
    return DistanceRestraints(entries.real("disre-fc"), equal)


def _is_off(value: str, off: str) -> bool:
    if off == "0":
        return all(is_number(word) and float(word) == 0 for word in value.split())
    return BOOLEANS.get(value.lower()) is False if off == "no" else plain(value) == plain(off)


class _Translation:
    def __init__(self, entries: Entries) -> None:
        self.entries = entries
        self.fields: dict[str, Any] = {}
        self.origins: dict[str, str] = {}
        self.notes: list[str] = []
        self.refusals: list[str] = []

    def settings(self) -> Settings:
        if not self.entries.given:
            self.notes.append(f"{self.entries.path} sets nothing, so all of GROMACS's defaults hold.")
        self._switches()
        self._simple_keys()
        self._electrostatics()
        self._van_der_waals()
        for assignment in long_range.assignments(self.entries):
            self._set(*assignment)
        for assignment in free_energy.assignments(self.entries):
            self._set(*assignment)
        for assignment in pull.assignments(self.entries, self.notes, self.refusals):
            self._set(*assignment)
        self._motion()
        self._thermostat()
        self._barostat()
        self._frozen_groups()
        if not self.entries.choice("pbc", PERIODIC):
            self._vacuum()
        if self.fields["draw_velocities"] and self.fields["continuation"] and not self._minimizes:
            self.notes.append(
                f"{self.origins['draw_velocities']}: with continuation = yes, which grompp refuses. New velocities "
                "replace those of the run that is continued; set one of the two to no."
            )
        return Settings(
            **self.fields, origins=self.origins, notes=tuple(self.notes), dynamics_refusals=tuple(self.refusals)
        )

    def _set(self, field: str, key: str, value: object) -> None:
        self.fields[field], self.origins[field] = value, self.entries.origin(key)

    def _choose(self, field: str, key: str, options: dict[str, str], unsupported: tuple[str, ...] = ()) -> None:
        """A value in `unsupported` refuses dynamics, and leaves the first option in its place."""
        if self.entries.is_any(key, unsupported):
            self._refuse_dynamics(key, f"{self.entries.text(key)} is not supported. Use one of {', '.join(options)}.")
            self._set(field, key, next(iter(options.values())))
        else:
            self._set(field, key, self.entries.choice(key, options))

    def _refuse_dynamics(self, key: str, message: str) -> None:
        self.refusals.append(f"{self.entries.origin(key)}: {message}")

    def _has_count(self, key: str, count: int, reason: str) -> bool:
        """If not, dynamics is refused."""
        try:
            self.entries.require_count(key, count, reason)
        except InputError as error:
            self.refusals.append(str(error))
            return False
        return True

    def _first_reals(self, key: str, count: int, reason: str) -> list[float]:
        """As grompp does, take the values that a key needs and pass over any others. Empty if there are too few."""
        words = self.entries.words(key)
        if len(words) > count:
            self.notes.append(f"{self.entries.origin(key)}: only {' '.join(words[:count])} is used, as in GROMACS.")
        elif not self._has_count(key, count, reason):
            return []
        return [self.entries.given[key].real(word) for word in words[:count]]

    def _switches(self) -> None:
        for key, off in (keys.CHANGE_ENERGIES | keys.CHANGE_DYNAMICS).items():
            line = self.entries.given.get(key)
            acts = key not in keys.ONLY_WITH_PME or self.entries.is_any("coulombtype", long_range.EWALD_SUMS)
            if line and acts and not _is_off(line.text, off):
                remedy = f"Set it to {off}." if off else "mdlite cannot simulate this model."
                error = line.error(f"{key} = {line.text} is not supported. {remedy}")
                if key in keys.CHANGE_ENERGIES:
                    raise error
                self.refusals.append(str(error))

    def _simple_keys(self) -> None:
        entries = self.entries
        for key, field in REALS.items():
            self._set(field, key, entries.real(key))
        for key, field in INTEGERS.items():
            self._set(field, key, entries.integer(key))
        for key, field in AUTOMATIC_INTEGERS.items():
            self._set(field, key, None if entries.integer(key) == -1 else entries.integer(key))
        for seed in "seed", "draw_seed":  # grompp records drawn seeds as signed 32-bit numbers
            if (self.fields[seed] or 0) < 0:
                self.fields[seed] %= 2**32
        self._set("continuation", "continuation", entries.boolean("continuation"))
        self._set("draw_velocities", "gen-vel", entries.boolean("gen-vel"))
        self._choose("restraint_scaling", "refcoord-scaling", {name: name for name in ("no", "all", "com")})

        if (tolerance := entries.real("verlet-buffer-tolerance")) == -1:
            self.notes.append("verlet-buffer-tolerance = -1: rlist is only a hint, so the default tolerance holds.")
        else:
            self._set("buffer_tolerance", "verlet-buffer-tolerance", tolerance)
        self._set("frame_group", "compressed-x-grps", " ".join(entries.words("compressed-x-grps")))
        if entries.choice("constraint-algorithm", {"LINCS": False, "SHAKE": True}):
            self.notes.append("constraint-algorithm = SHAKE: LINCS solves the same constraints instead.")
        if entries.text("energygrps") and not entries.is_any("energygrps", ["System"]):
            self._set("energy_groups", "energygrps", tuple(entries.words("energygrps")))
            self.notes.append("energygrps: `mdlite rerun` splits the energies of a trajectory; a run does not.")

    def _electrostatics(self) -> None:
        entries = self.entries
        names = ("Cut-off", "Reaction-Field", "Reaction-Field-zero", *long_range.EWALD_SUMS)
        method = entries.choice("coulombtype", {name: name for name in names})
        inside, outside = entries.real("epsilon-r"), entries.real("epsilon-rf")
        if method == "Reaction-Field" and outside == 1 and inside != 1:
            inside, outside = outside, inside
            self.notes.append(
                "epsilon-rf = 1 marks an old file: epsilon-r and epsilon-rf are exchanged, as in GROMACS."
            )
        outside = {"Cut-off": inside, "Reaction-Field-zero": 0.0}.get(method, outside)
        shifted = entries.choice("coulomb-modifier", SHIFTS) != "none"
        self._set("coulomb", "coulombtype", "pme" if method in long_range.EWALD_SUMS else "reaction-field")
        self._set("coulomb_shift", "coulomb-modifier", shifted or method.startswith("Reaction-Field"))
        self._set("epsilon_r", "epsilon-r", inside or math.inf)
        self._set("epsilon_rf", "epsilon-rf", outside)
        self._set("pme_grid", "fourier-nx", tuple(entries.integer(f"fourier-n{axis}") for axis in "xyz"))

    def _van_der_waals(self) -> None:
        self._choose("vdw_modifier", "vdw-modifier", VDW_MODIFIERS)
        modifiers = {"Cut-off": "", "PME": "", "Shift": "force-switch", "Switch": "potential-switch"}
        if implied := self.entries.choice("vdwtype", modifiers):
            if self.fields["vdw_modifier"] not in ("none", "potential-shift", implied):
                raise self.entries.error("vdwtype", "this contradicts vdw-modifier. Set it to Cut-off.")
            self._set("vdw_modifier", "vdwtype", implied)
        corrections = {"no": "no", "Ener": "energy", "EnerPres": "energy-and-pressure"}
        with_repulsion = {"AllEner": "energy", "AllEnerPres": "energy-and-pressure"}
        self._choose("dispersion_correction", "DispCorr", corrections | with_repulsion)
        self._set("corrects_repulsion", "DispCorr", self.entries.is_any("DispCorr", with_repulsion))

    def _motion(self) -> None:
        self._choose("integrator", "integrator", INTEGRATORS, OTHER_INTEGRATORS)
        self.fields |= {"drift_removal_interval": 0, "thermostat": "no", "barostat": "no"}
        if self._minimizes:
            return
        try:
            for field, key, value in motion.assignments(self.entries):
                self._set(field, key, value)
        except InputError as error:
            self.refusals.append(str(error))

    @property
    def _minimizes(self) -> bool:
        return self.fields["integrator"] not in ("md", "md-vv", "sd")

    def _thermostat(self) -> None:
        entries = self.entries
        self._set("baths", "tc-grps", (Bath(time_constant=-1.0),))
        if self.fields["integrator"] in ("md", "md-vv"):
            self._choose("thermostat", "tcoupl", THERMOSTATS, ("Andersen", "Andersen-massive"))
        if self.fields["thermostat"] == "no" and self.fields["integrator"] != "sd":
            return
        if (self.fields["integrator"], self.fields["thermostat"]) == ("md-vv", "nose-hoover"):
            self.notes.append("nh-chain-length: Nose-Hoover acts without a chain, as it does in leap-frog.")
        groups = entries.words("tc-grps")
        if not groups:
            self._refuse_dynamics("tc-grps", "temperature coupling needs groups. Set tc-grps, tau-t and ref-t.")
        elif all(self._has_count(key, len(groups), "one for each of tc-grps") for key in ("ref-t", "tau-t")):
            taus = entries.reals("tau-t")
            if self.fields["thermostat"] == "nose-hoover":  # grompp takes 0 for -1: not coupled
                taus = [tau or -1.0 for tau in taus]
            rows = zip(groups, entries.reals("ref-t"), taus, self._annealing(len(groups)))
            self.fields["baths"] = tuple(Bath(group, kelvin, tau, *annealing) for group, kelvin, tau, annealing in rows)

    def _annealing(self, count: int) -> list[tuple[tuple[tuple[float, float], ...], bool]]:
        """For each bath, the corners of its schedule and whether that repeats."""
        entries = self.entries
        options = {name: name for name in ("no", "single", "periodic")}
        kinds = [entries.choice("annealing", options, word) for word in entries.words("annealing")]
        if set(kinds) <= {"no"}:
            return [((), False)] * count
        points = [max(number, 0) for number in entries.integers("annealing-npoints")]
        if not (
            all(self._has_count(key, count, "one for each of tc-grps") for key in ("annealing", "annealing-npoints"))
            and all(self._has_count(f"annealing-{key}", sum(points), "one for each point") for key in ("time", "temp"))
        ):
            return [((), False)] * count
        corners = zip(entries.reals("annealing-time"), entries.reals("annealing-temp"))
        schedules = [tuple(islice(corners, number)) for number in points]
        return [(() if kind == "no" else schedule, kind == "periodic") for kind, schedule in zip(kinds, schedules)]

    def _barostat(self) -> None:
        if not self._minimizes:
            self._choose("barostat", "pcoupl", BAROSTATS)
            if self.entries.is_any("pcoupl", ["MTTK"]):
                self.notes.append("pcoupl = MTTK: Parrinello-Rahman, with the same period, holds the pressure instead.")
        if self.fields["barostat"] == "no":
            return
        shapes = {"isotropic": "isotropic", "semiisotropic": "semi-isotropic", "anisotropic": "anisotropic"}
        self._choose("barostat_shape", "pcoupltype", shapes, ("surface-tension",))
        if not self.entries.is_any("pcoupltype", shapes):
            return
        count, reason = COUPLED_AXES[self.fields["barostat_shape"]]
        for field, key in ("pressure", "ref-p"), ("compressibility", "compressibility"):
            if values := self._first_reals(key, count, reason):
                self._set(field, key, (values[0], values[0]) if count == 1 else tuple(values))

    def _vacuum(self) -> None:
        self.fields["restraint_scaling"] = "no"
        for field in "coulomb_cutoff", "vdw_cutoff":  # as in GROMACS up to 2019
            self.fields[field] = self.fields[field] or math.inf

    def _frozen_groups(self) -> None:
        groups = self.entries.words("freezegrps")
        if groups and self._has_count("freezedim", 3 * len(groups), "Y or N for x, y and z of each of freezegrps"):
            held = self.entries.axis_flags("freezedim")
            self._set("frozen", "freezegrps", tuple(zip(groups, zip(held[::3], held[1::3], held[2::3]))))
