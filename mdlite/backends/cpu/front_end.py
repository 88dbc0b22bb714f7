"""numba as a front end only: it types a loop and emits LLVM IR, which `compiler` optimises once, as a whole.

Left alone, numba would optimise every small helper and make machine code for it that nothing calls. Preventing that
takes its private parts. If those differ in some version, numba is left alone, and only compiling is slower.
"""

import logging
from typing import Any

from numba import njit, types

# For functions that Python never calls, and that allocate nothing.
STOCK_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def njit_options() -> dict[str, Any]:
    try:
        options = STOCK_OPTIONS | {"no_rewrites": True, "pipeline_class": _pipeline()}
        _compile_sample(options)
    except Exception as error:
        logging.getLogger("mdlite").debug("Using numba's own pipeline, which compiles more slowly: %r", error)
        return STOCK_OPTIONS
    return options


def _pipeline() -> type:
    from numba.core.codegen import JITCodeLibrary, JITCPUCodegen
    from numba.core.compiler import Compiler

    class Library(JITCodeLibrary):
        def _optimize_functions(self, ll_module: Any) -> None:
            ll_module.data_layout = self._codegen._data_layout

        def _optimize_final_module(self) -> None:
            """Left to `compiler`."""

        def _finalize_final_module(self) -> None:
            self._finalized = True

    class Codegen(JITCPUCodegen):
        _library_class = Library

        def set_env(self, env_name: str, env: Any) -> None:
            """No machine code exists that could hold it."""

    codegen = Codegen("mdlite")

    class FrontEnd(Compiler):
        def compile_extra(self, function: Any) -> Any:
            self.state.library = codegen.create_library(function.__qualname__)
            return super().compile_extra(function)

    return FrontEnd


def _compile_sample(options: dict[str, Any]) -> None:
    """One function that calls another, taken through the same stages as a loop."""
    compiled = njit(**options)
    inner = compiled(lambda number: number)
    outer = compiled(lambda number: inner(number))
    outer.compile((types.int64,))
    outer.inspect_llvm((types.int64,))
