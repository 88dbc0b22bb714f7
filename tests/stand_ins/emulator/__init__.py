"""Compile a kernel's CUDA, HIP or Metal source with clang, and run it on the lock-step scheduler in lanes.cpp."""

import ctypes
import hashlib
import re
import subprocess
import tempfile
from functools import cache
from pathlib import Path

HERE = Path(__file__).parent
CACHE = HERE.parents[2] / "build" / "emulated"

# The headers include nothing of the system's, so they need no precompiling.
_COMMON = ["-std=c++14", "-O1", "-fPIC", "-shared", "-ffp-contract=off", "-fno-strict-aliasing", "-fno-math-errno"]
_KERNEL = [
    *_COMMON,
    "-nostdlib",
    "-Wl,-Bsymbolic",
    "-Werror=double-promotion",
    "-Wno-unknown-attributes",
    "-Wno-pass-failed",
]
_AS_OPENCL = ["-x", "cl", "-cl-std=clc++2021", "-cl-no-stdinc", "-Wno-unknown-attributes", "-fsyntax-only"]
_AS_OPENCL += ["-Xclang", "-cl-ext=-all,+__opencl_c_generic_address_space"]  # without which no struct can be copied
_SPACES = "device", "constant", "threadgroup", "thread", "GLOBAL", "ADD_ONLY", "LOCAL", "PRIVATE"

_METAL_PLACES = {
    ("uint", "thread_index_in_threadgroup"): "emulated_thread()",
    ("uint3", "threadgroup_position_in_grid"): "emulated_group()",
}


class CompileError(Exception):
    pass


class Fault(Exception):
    """What a GPU would answer with a crash, a hang or wrong results."""


def _clang(flags, source):
    done = subprocess.run(["clang++", f"-I{HERE}", *flags, "-"], input=source, text=True, capture_output=True)
    if done.returncode:
        raise CompileError(done.stderr)


@cache
def _headers():
    return "".join(file.read_text() for file in sorted(HERE.iterdir()) if file.is_file())


def _library(source, flags, check=lambda: None):
    path = CACHE / f"{hashlib.sha256(repr((source, flags, _headers())).encode()).hexdigest()[:32]}.so"
    if not path.exists():
        check()
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as folder:
            _clang([*flags, "-o", f"{folder}/draft.so", "-x", "c++"], source)
            Path(folder, "draft.so").replace(path)
    return str(path)


@cache
def _scheduler():
    library = ctypes.CDLL(_library((HERE / "lanes.cpp").read_text(), [*_COMMON, "-lm"]), ctypes.RTLD_GLOBAL)
    launch, pointer = library.emulated_launch, ctypes.c_void_p
    launch.restype, launch.argtypes = ctypes.c_char_p, [pointer, pointer, *[ctypes.c_uint] * 4, pointer, ctypes.c_long]
    return launch


class Compiled:
    def __init__(self, name, parameters, source, flags, check=lambda: None):
        self.name, self.parameters, self._launch = name, parameters, _scheduler()
        library = ctypes.CDLL(_library(source, [*_KERNEL, *flags], check))
        library.emulated_memory_start.restype = ctypes.c_void_p
        self._entry, self._memory = library.emulated_entry, library.emulated_memory_start()
        self.group_memory = library.emulated_memory_size()  # bytes

    def run(self, addresses, groups, replicas, threads, lanes):
        arguments = (ctypes.c_void_p * len(addresses))(*addresses)
        if report := self._launch(
            self._entry, arguments, groups, replicas, threads, lanes, self._memory, self.group_memory
        ):
            raise Fault(f"{self.name}: {report.decode()}")


def _parameters(source, name):
    found = re.search(rf"\bvoid {name}\((.*?)\) {{", source, re.S)
    if not found:
        raise CompileError(f"there is no kernel {name}")
    return [parameter.strip() for parameter in found[1].split(",") if parameter]


def _with_caller(source, name, passed):
    return f'{source}\nextern "C" void emulated_entry(void** arguments) {{ {name}({", ".join(passed)}); }}\n'


def cuda_kernel(source, name, api="cuda"):
    """Or HIP's. Its `parameters` are their types, and `run` takes the address of each one's value."""
    types = [parameter.rsplit(maxsplit=1)[0] for parameter in _parameters(source, name)]
    passed = [f"*({kind}*)arguments[{number}]" for number, kind in enumerate(types)]
    return Compiled(name, types, _with_caller(source, name, passed), ["-include", f"{api}_builtins.h"])


def as_cpp(source):
    """The one change to Metal's text. In C++ a qualifier makes no variable static, and no struct can start in one."""
    declaration = r"GROUP_MEMORY \1 stored_\2\3; auto \2_at = (threadgroup decltype(stored_\2)*)(ulong)&stored_\2; "
    return re.sub(r"DECLARE_LOCAL (\w+) (\w+)(\[\w+\])?;", declaration + r"auto& \2 = *\2_at;", source)


def _check_address_spaces(source, flags):
    """Metal has no generic pointers. Clang does, so those are looked for in the text."""
    for pointer in re.finditer(r"(?:(\w+) )?(?:const )?\b[\w<>]+\*", re.sub(r"//.*", "", source)):
        if pointer[1] not in _SPACES:
            raise CompileError(f"a pointer needs an address space: {pointer[0]}")
    _clang([*_AS_OPENCL, *flags], source)


def metal_kernel(source, name, simd_functions=True):
    """Its `parameters` are the indices of its buffers, and `run` takes the address of each."""
    indices, passed = [], []
    for parameter in _parameters(source, name):
        if buffer := re.fullmatch(r"((?:device|constant) \w+\*) \w+ \[\[buffer\((\d+)\)\]\]", parameter):
            passed.append(f"({buffer[1]})(ulong)arguments[{len(indices)}]")
            indices.append(int(buffer[2]))
        elif (place := re.fullmatch(r"(\w+) \w+ \[\[(\w+)\]\]", parameter)) and place.groups() in _METAL_PLACES:
            passed.append(_METAL_PLACES[place.groups()])
        else:
            raise CompileError(f"{name} has an unknown kind of parameter: {parameter}")
    if max(indices, default=0) > 30 or len(set(indices)) < len(indices):
        raise CompileError(f"{name}'s buffer indices must differ, and lie between 0 and 30")
    flags = [] if simd_functions else ["-DWITHOUT_SIMD_FUNCTIONS"]
    runnable = _with_caller(as_cpp(source), name, passed)
    return Compiled(name, indices, runnable, flags, lambda: _check_address_spaces(source, flags))
