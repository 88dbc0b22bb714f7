"""`mdlite free-energy`"""

import json
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import mdlite
from mdlite.cli import options
from mdlite.errors import InputError

if TYPE_CHECKING:
    from mdlite.analysis.estimate import Estimate


def free_energy(
    folder: Annotated[Path, Argument(metavar="FOLDER", help="Of an ensemble of lambda or umbrella windows.")],
    start: Annotated[
        float | None, Option(metavar="PS", help="Discard the samples before this time; by default it is detected.")
    ] = None,
    bins: Annotated[int, Option(metavar="N", help="Of a potential of mean force.")] = 72,
    output: Annotated[
        Path | None, Option(metavar="FILE", help="A .png or .svg file; by default FOLDER/free-energy.png.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Estimate ΔG or a potential of mean force, and draw it with the windows' overlap and the convergence."""
    if not find_spec("matplotlib"):
        raise InputError("this needs matplotlib. Install it with: pip install pymbar matplotlib")
    from mdlite.analysis.figure import draw

    if output:
        options.check_plot_suffix(output)
    estimate = mdlite.estimate_free_energy(folder, start=start, bins=bins)
    print(json.dumps(_as_dict(estimate)) if as_json else "\n".join(_table(estimate)))
    options.check_output(output := output or folder / "free-energy.png")
    draw(estimate, output)
    print(f"Wrote {output}.", file=sys.stderr)


def _as_dict(estimate: "Estimate") -> dict[str, Any]:
    def plain(value: Any) -> Any:
        if hasattr(value, "_asdict"):
            return {name: plain(item) for name, item in value._asdict().items()}
        return value.tolist() if hasattr(value, "tolist") else value

    rest = {name: plain(value) for name, value in vars(estimate).items()}
    return {"delta_g": estimate.delta_g, "error": estimate.error, **rest}


def _table(estimate: "Estimate") -> list[str]:
    lines = [f"{'Window':>10}  {'G (kJ/mol)':>17}  Discarded (ps)  Samples  Overlap with the next"]
    overlaps = [*(f"{overlap:.3f}" for overlap in estimate.neighbor_overlaps), ""]
    for state, value, error, discarded, samples, overlap in zip(
        estimate.states, estimate.free_energies, estimate.errors, estimate.discarded, estimate.samples, overlaps
    ):
        lines.append(f"{state:>10}  {value:9.2f} ± {error:5.2f}  {discarded:14.6g}  {samples:7}  {overlap}".rstrip())
    if profile := estimate.profile:
        lines += ["", f"{profile.unit or 'Position':>10}  Potential of mean force (kJ/mol)"]
        lines += [f"{position:10.4g}  {value:9.2f} ± {error:5.2f}" for position, value, error in zip(*profile[2:])]
    return [*lines, "", str(estimate)]
