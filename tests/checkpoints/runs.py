"""Short runs that write every kind of output."""

from dataclasses import replace

from tests.core.systems import simulate

OUTPUTS = "gro", "xtc", "trr", "csv", "edr"
INTERVALS = {"energy_interval": 10, "frame_interval": 20, "position_interval": 30, "force_interval": 60}
NPT = """
dt = 0.002
coulombtype = PME
rcoulomb = 0.7
rvdw = 0.7
tcoupl = v-rescale
tc-grps = System
tau-t = 0.1
ref-t = 300
pcoupl = C-rescale
tau-p = 2
ref-p = 1
compressibility = 4.5e-5
gen-vel = yes
nstenergy = 10
nstxout-compressed = 20
nstxout = 30
nstvout = 30
nstfout = 60
"""


def run(prefix, system, settings, steps, backend="cpu", threads=1, seed=1, **options):
    settings = replace(settings, steps=steps, **INTERVALS)
    simulation = simulate(system, settings, backend, threads=threads, seed=seed)
    simulation.run_to_files(prefix, **options)
    return simulation


def outputs(prefix):
    return {suffix: prefix.with_suffix(f".{suffix}").read_bytes() for suffix in OUTPUTS}


def everything(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def steps_in(table):
    return [int(line.split(",")[0]) for line in table.read_text().splitlines()[1:]]
