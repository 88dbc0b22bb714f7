"""The keys of free-energy calculations."""

from collections.abc import Iterator

from mdlite.errors import InputError
from mdlite.io.mdp.entries import Assignment, Entries
from mdlite.io.topology import Coupling
from mdlite.lambdas import COMPONENTS, FreeEnergy

SWITCH = {"no": False, "yes": True, "static": True, "slow-growth": True}
COUPLED = {name: name for name in ("vdw-q", "vdw", "q", "none")}
ENERGIES = {"no": "no", "total": "total", "potential": "potential", "yes": "total"}


def is_on(entries: Entries) -> bool:
    if entries.is_any("free-energy", ["expanded"]):
        remedy = "Set it to yes, and run the states with `mdlite ensemble --lambdas all`."
        raise entries.error("free-energy", f"expanded ensembles are not supported. {remedy}")
    return entries.choice("free-energy", SWITCH)


def assignments(entries: Entries) -> Iterator[Assignment]:
    if not is_on(entries):
        return
    if "simulated-tempering" in entries.given and entries.boolean("simulated-tempering"):
        raise entries.error("simulated-tempering", "it is not supported. Set it to no.")
    initial, state = entries.real("init-lambda"), entries.integer("init-lambda-state")
    if (initial >= 0) == (state >= 0):
        raise entries.error("free-energy", "set either init-lambda or init-lambda-state.")
    vectors = {name: tuple(entries.reals(f"{name}-lambdas")) for name in COMPONENTS}
    function = entries.choice("sc-function", {"beutler": "beutler", "gapsys": "gapsys"})
    alpha = entries.real("sc-alpha") if function == "beutler" else 0.0
    if alpha and entries.real("sc-r-power") != 6:
        raise entries.error("sc-r-power", f"{entries.text('sc-r-power')} is not supported. Use 6.")
    others = (f"{name}-lambdas" for name in (*COMPONENTS[1:], "temperature"))
    has_one_lambda = entries.given.keys().isdisjoint(others)  # GROMACS then softens Coulomb unasked
    fields = {
        **{f"{name}_lambdas": values for name, values in vectors.items()},
        "initial_lambda": initial if initial >= 0 else None,
        "delta_lambda": entries.real("delta-lambda"),
        "soft_core": function,
        "alpha": alpha,
        "power": entries.integer("sc-power"),
        "sigma": entries.real("sc-sigma" if function == "beutler" else "sc-gapsys-sigma-lj"),
        "soft_coulomb": entries.boolean("sc-coul") or has_one_lambda,
        "linearization_lj": entries.real("sc-gapsys-scale-linpoint-lj"),
        "linearization_coulomb": entries.real("sc-gapsys-scale-linpoint-q"),
        "switches_force": False,
        "interval": entries.integer("nstdhdl"),
        "neighbors": entries.integer("calc-lambda-neighbors"),
        "writes_derivatives": entries.boolean("dhdl-derivatives"),
        "written_energy": entries.choice("dhdl-print-energy", ENERGIES),
    }
    try:
        free_energy = FreeEnergy(**fields)  # type: ignore[arg-type]
    except InputError as error:
        raise entries.error("free-energy", str(error)) from None
    for number, (coulomb, vdw) in enumerate(free_energy.states[:, 2:4].tolist()):
        if alpha and not free_energy.soft_coulomb and 0 < coulomb < 1 and 0 < vdw < 1:
            raise entries.error(
                "vdw-lambdas",
                f"in state {number}, a soft core would let charges meet, which grompp refuses too. "
                "Change coul-lambdas and vdw-lambdas one after the other, or set sc-coul = yes.",
            )
    yield "free_energy", "free-energy", free_energy
    yield "lambda_state", "init-lambda-state", max(state, 0)


def coupling(entries: Entries) -> Coupling | None:
    if not (is_on(entries) and entries.text("couple-moltype")):
        return None
    ends = entries.choice("couple-lambda0", COUPLED), entries.choice("couple-lambda1", COUPLED)
    name, origin = entries.text("couple-moltype"), entries.origin("couple-moltype")
    return Coupling(name, ends, entries.boolean("couple-intramol"), origin)
