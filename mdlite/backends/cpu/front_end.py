"""numba as a front end only: it types a loop and emits LLVM IR, which `compiler` optimises once, as a whole.

Left alone, numba takes several times as long. It loads all that it knows of NumPy, compiles a helper again for each
number that it is called with, optimises each copy, and makes machine code that nothing calls. Preventing that takes its
private parts, so `loop_kernels` falls back on numba's own pipeline if anything here fails.
"""

import importlib
from functools import cache
from typing import Any

import numpy as np
from numba.core import codegen, compiler, cpu, dispatcher, target_extension, typed_passes, types, typing, untyped_passes
from numba.core.compiler_machinery import PassManager
from numba.core.registry import CPUDispatcher

from mdlite.backends.cpu.simd import OPTIONS, Constant

TARGET = "mdlite"  # a target of our own, so that nothing changes for the user's functions
target_extension.target_registry[TARGET] = type("Loops", (target_extension.CPU,), {})

# The loops have no closures, exceptions, arrays or objects to free, and so need little of numba. Without its pass that
# renames variables, each has one type throughout its function: give an FP32 and an FP64 value different names.
PASSES = (
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    untyped_passes.IRProcessing,
    untyped_passes.GenericRewrites,
    typed_passes.NopythonTypeInference,
    typed_passes.NativeLowering,
    typed_passes.NoPythonBackend,
)
IMPLEMENTATIONS = "builtins", "iterators", "numbers", "rangeobj", "tupleobj"  # in numba.cpython
NUMBER_TYPES: dict[Any, Any] = {np.float32: types.float32, np.float64: types.float64}


def compiled_twin(function: Any, signature: tuple[Any, ...]) -> Any:
    """A copy of a function that `njit` has decorated, compiled for our target."""
    with target_extension.target_override(TARGET):
        twin = _twin(function)
        twin.compile(signature)
    return twin


@cache
def _twin(function: Any) -> Any:
    return _jit(**function.targetoptions)(function.py_func)


def _jit(**options: Any) -> Any:
    """Also for the builtins that numba writes in Python, such as `min`."""
    return lambda function: _Dispatcher(function, {}, options | OPTIONS, _Pipeline)


class _Typing(typing.Context):
    def __init__(self) -> None:
        super().__init__()
        self._calls: dict[Any, Any] = {}  # type inference asks for each many times

    def load_additional_registries(self) -> None:
        self.install_registry(importlib.import_module("numba.core.typing.mathdecl").registry)

    def resolve_value_type(self, value: Any) -> Any:
        if isinstance(value, CPUDispatcher):
            value = _twin(value)
        return super().resolve_value_type(NUMBER_TYPES.get(value, value) if isinstance(value, type) else value)

    def resolve_function_type(self, function: Any, arguments: Any, keywords: Any) -> Any:
        key = function, tuple(arguments), tuple(dict(keywords).items())
        if key not in self._calls:
            self._calls[key] = super().resolve_function_type(function, arguments, keywords)
        return self._calls[key]


class _Lowering(cpu.CPUContext):
    def load_additional_registries(self) -> None:
        for name in IMPLEMENTATIONS:
            importlib.import_module(f"numba.cpython.{name}")
        self.install_registry(importlib.import_module("numba.cpython.mathimpl").registry)

    def post_lowering(self, module: Any, library: Any) -> None:
        """numba would link its runtime, which allocates."""


class _Target:
    options, typing_context = cpu.CPUTargetOptions, _Typing()
    target_context = _Lowering(typing_context, TARGET)


class _Dispatcher(dispatcher.Dispatcher):
    targetdescr = _Target()

    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        return super().get_call_template(tuple(map(_without_literals, arguments)), keywords)


def _without_literals(given: Any) -> Any:
    if isinstance(given, types.Tuple):
        return types.Tuple([*map(_without_literals, given)])
    return given if isinstance(given, Constant) else types.unliteral(given)


class _Library(codegen.JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        """Left to `compiler`."""

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _Codegen(codegen.JITCPUCodegen):
    _library_class = _Library

    def set_env(self, name: str, environment: Any) -> None:
        """No machine code exists that could hold it."""


class _Pipeline(compiler.Compiler):
    _codegen = _Codegen("mdlite")

    def define_pipelines(self) -> list[Any]:
        self.state.library = self._codegen.create_library(self.state.func_id.func_qualname)
        manager = PassManager("loops")
        for each in PASSES:
            manager.add_pass(each)
        manager.finalize()
        return [manager]


target_extension.dispatcher_registry[target_extension.target_registry[TARGET]] = _Dispatcher
target_extension.jit_registry[target_extension.target_registry[TARGET]] = _jit
