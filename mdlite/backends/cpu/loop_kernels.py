"""The LLVM IR of a hot loop: what numba makes of its source, and an entry point that gives it its arguments.

numba's part depends only on the types of the arguments. It is cached by itself, so a loop that gets new formulas
needs no numba.
"""

import hashlib
import importlib.util
import json
import logging
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from llvmlite import ir

from mdlite.backends.cpu.lowering import Signature, formula_value, load_argument, signature_of
from mdlite.backends.cpu.maps import KERNEL_TYPE
from mdlite.backends.cpu.vectors import FLOAT, INT, LONG
from mdlite.cache import recall, remember
from mdlite.formula import Program
from mdlite.plan import Buffer, Loop


def without_data(given: Any) -> Any:
    """Of an argument: the name of its type, a formula without its own arguments, or a record of those."""
    if isinstance(given, Program):
        bare = replace(given, arguments=(None,) * len(given.arguments))
        vars(bare)["digest"] = given.digest
        return bare
    if isinstance(given, tuple):
        return type(given)(*map(without_data, given))
    if isinstance(given, Buffer):
        return "float32 *" if "accumulator" in given.form else f"{given.dtype} *"
    return "float32" if isinstance(given, float) else "int64"


def module_of(loop: Loop) -> str:
    """A loop is named "file.function" if it lies in `loops/`, and else by its full dotted name."""
    module = loop.name.rpartition(".")[0]
    return module if "." in module else f"mdlite.backends.cpu.loops.{module}"


def identity(loop: Loop) -> str:
    """Here and below, the loop's arguments are `without_data`."""
    given = [each.digest if isinstance(each, Program) else each for each in loop.given.values()]
    return repr((loop.name, _source_digest(module_of(loop)), given, loop.constants))


@cache
def _source_digest(module: str) -> str:
    """Without importing the module, which would import numba."""
    found = importlib.util.find_spec(module)
    assert found and found.origin, module
    return hashlib.sha256(Path(found.origin).read_bytes()).hexdigest()


def loop_modules(loop: Loop, toolchain: str, symbol: str) -> list[str]:
    # numba sees a formula's signature, and a constant's value only if it is a number. LLVM folds the flags.
    given = {name: signature_of(each) if isinstance(each, Program) else each for name, each in loop.given.items()}
    constants = {name: "int64" if isinstance(each, bool) else int(each) for name, each in loop.constants.items()}
    source = loop.name, _source_digest(module_of(loop))
    entry = f"cpu/{hashlib.sha256(repr((toolchain, source, given, constants)).encode()).hexdigest()[:32]}.json"
    if not (stored := recall(entry)):
        remember(entry, stored := json.dumps(_typed(loop, given | constants)).encode())
    callee, *modules = json.loads(stored)
    return [_entry_point(loop, callee, symbol), *modules]


def _entry_point(loop: Loop, callee: str, symbol: str) -> str:
    """In numba's convention, places for the result and for an exception come first, and a record is its members."""
    function = ir.Function(ir.Module(), KERNEL_TYPE, symbol)
    builder, (arguments, thread, threads) = ir.IRBuilder(function.append_basic_block()), function.args
    operands, word = [builder.alloca(LONG), builder.alloca(LONG), thread, threads], 0
    for given in (member for each in loop.given.values() for member in (each if isinstance(each, tuple) else (each,))):
        if isinstance(given, Program):
            operands.append(formula_value(builder, given, builder.gep(arguments, [LONG(word)])))
            word += len(given.arguments)
        else:
            as_type = LONG.as_pointer() if given.endswith("*") else FLOAT if given == "float32" else LONG
            operands.append(load_argument(builder, arguments, word, as_type))
            word += 1
    operands += [LONG(int(constant)) for constant in loop.constants.values()]
    builder.call(ir.Function(function.module, ir.FunctionType(INT, [each.type for each in operands]), callee), operands)
    builder.ret_void()
    return str(function.module)


def _typed(loop: Loop, arguments: dict[str, Any]) -> list[str]:
    """The mangled name of the loop's function, and then its modules of LLVM IR."""
    function = getattr(importlib.import_module(module_of(loop)), loop.name.rpartition(".")[2])
    assert list(function.py_func.__annotations__)[2:-1] == [*arguments], loop.name
    signature = tuple(map(_numba_type, ["int64", "int64", *arguments.values()]))
    try:
        from mdlite.backends.cpu.front_end import typed_modules

        return typed_modules(function, signature)
    except Exception as error:
        logging.getLogger("mdlite").debug("Using numba's own pipeline, which compiles more slowly: %r", error)
    function.compile(signature)
    return [function.overloads[signature].fndesc.mangled_name, function.inspect_llvm(signature)]


def _numba_type(given: Any) -> Any:
    from numba import types

    from mdlite.backends.cpu.simd import Constant, FormulaType

    if isinstance(given, Signature):
        return FormulaType(given)
    if isinstance(given, tuple):
        return types.BaseTuple.from_types([*map(_numba_type, given)], type(given))
    if isinstance(given, int):
        return Constant(given)
    scalar, _, pointer = given.partition(" ")
    return types.CPointer(getattr(types, scalar)) if pointer else getattr(types, scalar)
