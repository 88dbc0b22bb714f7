"""Run GROMACS, as the independent reference."""

import os
import subprocess


def gmx(folder, *commands, program="gmx_d"):
    """Each command is a list of arguments, or a string of them. One that asks for a group gets the whole system."""
    environment = os.environ | {"GMX_DD_SINGLE_RANK": "0"}
    for command in commands:
        arguments = [program, *(command.split() if isinstance(command, str) else command)]
        done = subprocess.run(
            arguments, cwd=folder, input="0\n", capture_output=True, text=True, env=environment, timeout=120
        )
        assert done.returncode == 0, done.stderr
