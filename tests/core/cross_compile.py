"""Print the assembly of a run's kernels for another processor. Arguments: target triple, processor, .gro file."""

import re
import sys
from unittest.mock import patch

import llvmlite.binding as llvm

import mdlite
from mdlite.backends.cpu import compiler
from mdlite.backends.cpu.loops import team

triple, processor, conf = sys.argv[1:]
llvm.initialize_all_targets()
llvm.initialize_all_asmprinters()
foreign = llvm.Target.from_triple(triple).create_target_machine(processor, opt=3)
foreign.emit_object = foreign.emit_assembly
team.IS_X86 &= triple.startswith("x86")
compile_natively = compiler._compile


def compile_for_both(kernel):
    def without(lines):
        return kernel._replace(modules=lambda symbol: [re.sub(lines, "", source) for source in kernel.modules(symbol)])

    with patch.object(compiler, "_machine", lambda level: foreign):
        print(compile_natively(without(r"(?m)^target .*")))
    return compile_natively(without(r"(?m)^.*call .*aarch64\.isb.*"))  # Arm's pause


compiler._compile = compile_for_both
mdlite.Simulation(*mdlite.load(conf), backend="cpu", threads=1).run(1)
