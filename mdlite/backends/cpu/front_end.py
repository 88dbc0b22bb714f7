"""numba as a front end only: it types a loop and emits LLVM IR, which `compiler` optimises once, as a whole.

Left alone, numba would optimise every small helper and make machine code for it that nothing calls.
"""

from functools import cache
from typing import Any

from numba.core.codegen import JITCodeLibrary, JITCPUCodegen
from numba.core.compiler import Compiler


class _Library(JITCodeLibrary):
    def _optimize_functions(self, ll_module: Any) -> None:
        ll_module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        """Left to `compiler`."""

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _Codegen(JITCPUCodegen):
    _library_class = _Library

    def set_env(self, env_name: str, env: Any) -> None:
        """No machine code exists that could hold it."""


_codegen = cache(_Codegen)


class FrontEnd(Compiler):
    """A `pipeline_class` for functions that Python never calls."""

    def compile_extra(self, function: Any) -> Any:
        self.state.library = _codegen("mdlite").create_library(function.__qualname__)
        return super().compile_extra(function)
