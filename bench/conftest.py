"""The axes that depend on the machine are options."""

import pytest

AXES = {  # fixture: option, its default, and the type of a value
    "backend": ("--backend", "cpu", str),
    "water_atoms": ("--atoms", "1500,6000,21216", int),
    "fft": ("--fft", "builtin,scipy", str),
}


def pytest_addoption(parser: pytest.Parser) -> None:
    for option, default, _ in AXES.values():
        parser.addoption(option, default=default, help=f"values with commas between them (default: {default})")


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    fixed = [marker.args[0] for marker in metafunc.definition.iter_markers("parametrize")]
    for name, (option, _, kind) in AXES.items():
        if name in metafunc.fixturenames and name not in fixed:
            metafunc.parametrize(name, [kind(value) for value in metafunc.config.getoption(option).split(",")])
