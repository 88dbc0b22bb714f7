"""How a system is simulated. The defaults are those of a run without an .mdp file."""

from dataclasses import dataclass, field
from typing import Literal

from mdlite.errors import InputError


@dataclass(frozen=True)
class Bath:
    """A group of atoms with a temperature of its own."""

    group: str = "System"
    temperature: float = 300.0  # K
    time_constant: float = 0.1  # ps; negative: not coupled
    annealing: tuple[tuple[float, float], ...] = ()  # (ps, K) corners; these replace `temperature`
    annealing_repeats: bool = False


@dataclass(frozen=True)
class Settings:
    """Run parameters in GROMACS's units. An interval counts steps, and 0 means never."""

    integrator: Literal["md", "sd", "steep", "l-bfgs"] = "md"
    time_step: float = 0.002  # ps
    steps: int = 50_000  # -1: without end
    first_step: int = 0
    start_time: float = 0.0  # ps, at step 0
    seed: int | None = None  # of the thermostat and barostat; None: drawn at random
    continuation: bool = False  # True: the starting state is not constrained

    draw_velocities: bool | None = None  # None: only if the system has none
    draw_temperature: float = 300.0  # K
    draw_seed: int | None = None  # None: follows `seed`

    coulomb: Literal["pme", "reaction-field"] = "pme"  # a plain cut-off has epsilon_rf = epsilon_r
    coulomb_cutoff: float = 1.0  # nm
    coulomb_shift: bool = True
    epsilon_r: float = 1.0  # math.inf: no electrostatics
    epsilon_rf: float = 0.0  # 0: infinity
    ewald_tolerance: float = 1e-5
    pme_order: int = 4
    pme_spacing: float = 0.12  # nm
    pme_grid: tuple[int, int, int] = (0, 0, 0)  # 0: from the spacing

    vdw_modifier: Literal["none", "potential-shift", "force-switch", "potential-switch"] = "potential-shift"
    vdw_cutoff: float = 1.0  # nm
    vdw_switch: float = 0.0  # nm
    dispersion_correction: Literal["no", "energy", "energy-and-pressure"] = "energy-and-pressure"

    buffer_tolerance: float = 0.005  # kJ/mol/ps per atom

    thermostat: Literal["no", "v-rescale", "berendsen", "nose-hoover"] = "v-rescale"
    baths: tuple[Bath, ...] = (Bath(),)
    barostat: Literal["no", "c-rescale", "berendsen", "parrinello-rahman"] = "no"
    barostat_shape: Literal["isotropic", "semi-isotropic"] = "isotropic"
    barostat_time_constant: float = 5.0  # ps
    pressure: tuple[float, float] = (1.0, 1.0)  # bar: x and y, then z
    compressibility: tuple[float, float] = (4.5e-5, 4.5e-5)  # 1/bar: x and y, then z
    thermostat_interval: int | None = None  # None: from the time constants
    barostat_interval: int | None = None
    restraint_scaling: Literal["no", "all", "com"] = "no"
    drift_removal_interval: int = 100  # of the centre of mass's motion
    frozen: tuple[tuple[str, tuple[bool, bool, bool]], ...] = ()  # group, and whether x, y, z are held

    lincs_order: int = 4
    lincs_iterations: int = 1
    force_tolerance: float = 10.0  # kJ/mol/nm, where minimisation stops
    first_minimizer_step: float = 0.01  # nm

    energy_interval: int = 100
    log_interval: int = 1000
    frame_interval: int = 1000  # .xtc
    frame_precision: float = 1000.0  # 1/nm
    frame_group: str = "System"
    position_interval: int = 0  # .trr
    velocity_interval: int = 0
    force_interval: int = 0

    # Why dynamics must be refused, though energies can be computed: one message for each setting.
    dynamics_refusals: tuple[str, ...] = field(default=(), compare=False)
    # What the readers chose on the user's behalf, for the log.
    notes: tuple[str, ...] = field(default=(), compare=False)
    # "file, line N (key)" for each field that a file set.
    origins: dict[str, str] = field(default_factory=dict, compare=False, repr=False)

    def error(self, name: str, message: str) -> InputError:
        """An error that points at where the field `name` was set."""
        return InputError(f"{self.origins.get(name, name)}: {message}")
