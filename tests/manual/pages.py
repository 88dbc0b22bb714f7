"""Run a page's examples in order, in one folder and one Python namespace, with every run cut short.

The convention for the manual:
- Blocks fenced as `python` or `sh` are run. Other languages and indented blocks, such as a synopsis, are not.
- `<!-- not run: the reason -->` on the line before a block leaves it out.
- A command is left out if it installs, tests, or needs a GPU or Slurm: see ELSEWHERE.
- The folder starts with `inputs/`.
"""

import os
import re
import runpy
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SHORT_RUNS = Path(__file__).with_name("short_runs")
ELSEWHERE = re.compile(r"\b(pip|apt|pytest|sbatch|srun)\s|\.ci/|--backend (cuda|hip|metal|opencl)")
_FENCED = re.compile(r"(<!-- not run: .*\S.* -->\n+)?^( *)```(\w*)\n((?s:.*?))^\2```", re.MULTILINE)


class Block(NamedTuple):
    language: str
    code: str
    line: int  # where the code starts
    runs: bool


def blocks(page):
    text, found = page.read_text("utf-8"), []
    for match in _FENCED.finditer(text):
        language, code = match[3], textwrap.dedent(match[4])
        if language == "sh":
            commands = code.replace("\\\n", " ").splitlines(keepends=True)
            code = "".join(line for line in commands if not ELSEWHERE.search(line.partition(" #")[0]))
        runs = language in ("python", "sh") and not match[1] and bool(code.strip())
        found.append(Block(language, code, text.count("\n", 0, match.start(4)) + 1, runs))
    return found


def run_page(page, folder, monkeypatch, given=""):
    """`given` is Python that supplies what the page takes for granted. Returns the names that its Python set."""
    shutil.copytree(ROOT / "inputs", folder / "inputs")
    monkeypatch.chdir(folder)
    _set_environment(folder / ".programs", monkeypatch)
    names = {"__name__": "__main__"}
    exec(given, names)
    for block in (block for block in blocks(page) if block.runs):
        if block.language == "python":
            exec(compile("\n" * (block.line - 1) + block.code, str(page), "exec"), names)
        else:
            script = f'{block.code}\npwd > "$0"'  # so that `cd` lasts
            done = subprocess.run(["bash", "-exc", script, folder / ".folder"], stdin=subprocess.DEVNULL, timeout=900)
            assert done.returncode == 0, f"{page.name}, line {block.line}"
            os.chdir((folder / ".folder").read_text().strip())
    return names


def _set_environment(programs, monkeypatch):
    programs.mkdir()
    for name, words in ("mdlite", "-m mdlite"), ("python", ""):
        (programs / name).write_text(f'#!/bin/sh\nexec "{sys.executable}" {words} "$@"\n')
        (programs / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(programs), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONPATH", f"{SHORT_RUNS}{os.pathsep}{ROOT}")
    monkeypatch.setenv("MPLBACKEND", "agg")
    for name in "OMPI_ALLOW_RUN_AS_ROOT", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "OMPI_MCA_rmaps_base_oversubscribe":
        monkeypatch.setenv(name, "1")
    runpy.run_path(str(SHORT_RUNS / "sitecustomize.py"))["shorten"](monkeypatch.setattr)
