"""numba as a front end only: it types a loop and emits LLVM IR, which `compiler` optimises once, as a whole.

Left alone, numba takes several times as long. It loads all that it knows of NumPy, compiles a helper again for each
number that it is called with, optimises each copy, and makes machine code that nothing calls. Preventing that takes its
private parts, so `loop_kernels` falls back on numba's own pipeline if anything here fails.
"""

import importlib
from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import (
    cgutils,
    codegen,
    compiler,
    cpu,
    dispatcher,
    imputils,
    target_extension,
    typed_passes,
    types,
    typing,
    untyped_passes,
)
from numba.core.compiler_machinery import PassManager
from numba.core.registry import CPUDispatcher
from numba.extending import models, register_model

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


def typed_modules(function: Any, signature: tuple[Any, ...]) -> list[str]:
    """The mangled name of a function that `njit` has decorated, and then the modules of LLVM IR that define it."""
    with target_extension.target_override(TARGET):
        _twin(function).compile(signature)
    result = _twin(function).overloads[signature]
    return [result.fndesc.mangled_name, *result.library.texts()]


@cache
def _twin(function: Any) -> Any:
    """The same function for our target."""
    return _jit(**function.targetoptions)(function.py_func)


def _jit(**options: Any) -> Any:
    """Also for the builtins that numba writes in Python, such as `min`."""
    return lambda function: _Dispatcher(function, {}, options | OPTIONS, _Pipeline)


class _Function(types.Function):
    """It remembers its signatures, which numba would work out again at every use."""

    def get_call_type(self, context: Any, arguments: Any, keywords: Any) -> Any:
        assert not keywords
        return self._signature(context, tuple(arguments))

    @cache  # noqa: B019
    def _signature(self, context: Any, arguments: tuple[Any, ...]) -> Any:
        return super().get_call_type(context, arguments, {})


register_model(_Function)(models.OpaqueModel)


class _Typing(typing.Context):
    def load_additional_registries(self) -> None:
        self.install_registry(importlib.import_module("numba.core.typing.mathdecl").registry)

    def resolve_value_type(self, value: Any) -> Any:
        if isinstance(value, CPUDispatcher):
            value = _twin(value)
        found = super().resolve_value_type(NUMBER_TYPES.get(value, value) if isinstance(value, type) else value)
        return _Function(found.templates) if type(found) is types.Function else found


_RANGES = imputils.Registry()


@_RANGES.lower("getiter", types.range_state64_type)
def _start_range(context: Any, builder: ir.IRBuilder, signature: Any, given: list[ir.Value]) -> ir.Value:
    """numba's own counts the rounds first, in ten times as many instructions."""
    start, stop, step = cgutils.unpack_tuple(builder, given[0], 3)
    counter = cgutils.alloca_once_value(builder, start)
    return cgutils.make_anonymous_struct(builder, [counter, stop, step, counter])


@_RANGES.lower("iternext", types.range_iter64_type)
def _next_in_range(context: Any, builder: ir.IRBuilder, signature: Any, given: list[ir.Value]) -> ir.Value:
    counter, stop, step = cgutils.unpack_tuple(builder, given[0], 3)
    number = builder.load(counter)
    builder.store(builder.add(number, step, flags=["nsw"]), counter)
    below, above = (builder.icmp_signed(order, number, stop) for order in "<>")
    is_valid = builder.select(builder.icmp_signed(">", step, step.type(0)), below, above)
    return cgutils.make_anonymous_struct(builder, [number, is_valid])


class _Lowering(cpu.CPUContext):
    def load_additional_registries(self) -> None:
        for name in IMPLEMENTATIONS:
            importlib.import_module(f"numba.cpython.{name}")
        self.install_registry(importlib.import_module("numba.cpython.mathimpl").registry)
        self.install_registry(imputils.builtin_registry)
        self.install_registry(_RANGES)  # the later of two implementations counts

    def post_lowering(self, module: Any, library: Any) -> None:
        """numba would link its runtime, which allocates."""


class _Target:
    options, typing_context = cpu.CPUTargetOptions, _Typing()
    target_context = _Lowering(typing_context, TARGET)


class _Dispatcher(dispatcher.Dispatcher):
    targetdescr = _Target()

    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        assert not keywords
        return self._template(tuple(map(_without_literals, arguments)))

    @cache  # noqa: B019
    def _template(self, arguments: tuple[Any, ...]) -> Any:
        return super().get_call_template(arguments, {})


def _without_literals(given: Any) -> Any:
    if isinstance(given, types.Tuple):
        return types.Tuple([*map(_without_literals, given)])
    return given if isinstance(given, Constant) else types.unliteral(given)


class _Library(codegen.JITCodeLibrary):
    """It only keeps a function's IR as text. `compiler` parses and links that."""

    def add_ir_module(self, module: ir.Module) -> None:
        self.text = cgutils.normalize_ir_text(str(module))

    def finalize(self) -> None:
        self._finalized = True

    def texts(self) -> list[str]:
        """With those of all functions that it calls."""
        return [*dict.fromkeys([self.text, *(text for each in self._linking_libraries for text in each.texts())])]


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
