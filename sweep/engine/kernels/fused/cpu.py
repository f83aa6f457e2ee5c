"""The generated kernel as machine code for a processor core, by LLVM through llvmlite."""

import ctypes
import os
import pickle
import re
import threading
from collections.abc import Callable, Sequence
from functools import cache as memoized
from typing import Any, NamedTuple

import llvmlite
import llvmlite.binding as llvm
import numpy as np
from numpy.typing import NDArray

from sweep.engine import cache
from sweep.engine.kernels.fused.ir import Printer, Vector, parameters
from sweep.engine.kernels.fused.program import Traced, traced
from sweep.engine.kernels.interface import Program, Samples, Signature
from sweep.engine.packing import Packed
from sweep.models.model import Instant

LLVM = threading.Lock()  # its context is shared
FLUSH_TO_ZERO = 0x8040  # in x86's MXCSR. A subnormal number would cost a hundred cycles
REGISTERS = 2  # for each value. One waits on its own results, and more overflow the caches for code
# The widest first: LLVM's name for an instruction set, the usual one, and its registers' bytes.
VECTOR_SETS = [
    ("avx512f", "AVX-512", 64),
    ("avx2", "AVX2", 32),
    ("avx", "AVX", 32),
    ("sse2", "SSE", 16),
]
# XLA's names for limits on the instruction set: a processor with no more, and its features.
LIMITS = {
    "AVX2": ("x86-64-v3", "+avx2"),
    "AVX": ("sandybridge", "+avx"),
    "SSE4_2": ("x86-64-v2", "+sse2"),
}


class Processor(NamedTuple):
    """What machine code is made for, in LLVM's names."""

    triple: str
    name: str
    features: str

    @property
    def is_x86(self) -> bool:
        return self.triple.startswith("x86")

    @property
    def description(self) -> str:
        return self._widest[0]

    @property
    def _widest(self) -> tuple[str, int]:
        own = (each[1:] for each in VECTOR_SETS if f"+{each[0]}" in self.features.split(","))
        return next(own, (self.triple.partition("-")[0], 16))

    def vector(self, precision: str) -> Vector:
        size, (name, register) = np.dtype(precision).itemsize, self._widest
        return Vector(
            register // size, REGISTERS, "bool" if name == "AVX-512" else f"int{8 * size}"
        )


@memoized
def this_processor() -> Processor:
    """`--xla_cpu_max_isa` in XLA_FLAGS limits this kernel as it does XLA's."""
    triple, features = llvm.get_process_triple(), llvm.get_host_cpu_features().flatten()
    asked = re.search(r"--xla_cpu_max_isa=(\w+)", os.environ.get("XLA_FLAGS", ""))
    limit = LIMITS.get(asked[1].upper()) if asked else None
    if limit and limit[1] in features.split(","):
        return Processor(triple, *limit)
    return Processor(triple, llvm.get_host_cpu_name(), features)


def compiler() -> tuple[str, Processor]:
    return llvmlite.__version__, this_processor()


def is_stored(signature: Signature) -> bool:
    return cache.read(_key(signature)) is not None


def program(signature: Signature) -> Program:
    if not (stored := cache.read(_key(signature))):
        own, here = traced(signature), this_processor()
        stored = pickle.dumps(
            (object_code(own, here, here.vector(signature.precision)), own.columns)
        )
        cache.write(_key(signature), stored)
    code, columns = pickle.loads(stored)
    simulate = loaded(code)

    def advance(constants: Packed, state: Packed, stops: Instant, tables: Any) -> Any:
        width, count = next(iter(state.values())).shape[1], len(stops.step) - 1
        final = {dtype: np.empty_like(values) for dtype, values in state.items()}
        samples = np.empty((count, len(columns), width), signature.precision)
        inputs = *stops, *constants.values(), *state.values(), *tables
        simulate([np.array([width, count], np.int32), *inputs, *final.values(), samples])
        return final, Samples(samples, columns)

    return advance


def _key(signature: Signature) -> Any:
    return "fused", signature._replace(device=None), compiler()


def module_text(program: Traced, processor: Processor, vector: Vector) -> str:
    """`simulate(buffers...)`, for a block whose width is a multiple of the vector's runs."""
    body = Printer(program.graph, vector)
    arguments = ", ".join(f"ptr %{each.name}" for each in program.buffers)
    enter = leave = ""
    if processor.is_x86:
        body.declarations |= {f"declare void @llvm.x86.sse.{it}mxcsr(ptr)" for it in ("st", "ld")}
        enter = f"""
            %saved = alloca i32
            %own = alloca i32
            call void @llvm.x86.sse.stmxcsr(ptr %saved)
            %mode = load i32, ptr %saved
            %flushing = or i32 %mode, {FLUSH_TO_ZERO}
            store i32 %flushing, ptr %own
            call void @llvm.x86.sse.ldmxcsr(ptr %own)"""
        leave = "call void @llvm.x86.sse.ldmxcsr(ptr %saved)"
    declarations, lines = "\n".join(sorted(body.declarations)), "\n".join(body.lines)
    return f"""
        {declarations}
        define internal void @vector({parameters(program.buffers)}, i32 %run) #0 {{
            {lines}
            ret void
        }}
        define void @simulate({arguments}) nounwind {{
        entry:
            {enter}
            %width = load i32, ptr %sizes
            br label %next
        next:
            %run = phi i32 [0, %entry], [%later, %next]
            call void @vector({arguments}, i32 %run)
            %later = add i32 %run, {vector.runs}
            %more = icmp slt i32 %later, %width
            br i1 %more, label %next, label %done
        done:
            {leave}
            ret void
        }}
        ; Spilled vectors must be aligned, or each would straddle two cache lines.
        attributes #0 = {{
            nounwind alignstack=64 "min-legal-vector-width"="512" "prefer-vector-width"="512"
        }}
    """


def target_machine(processor: Processor) -> Any:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    target = llvm.Target.from_triple(processor.triple)
    return target.create_target_machine(
        processor.name, processor.features, reloc="pic", codemodel="small", jit=True
    )


def parsed(text: str, machine: Any) -> Any:
    module = llvm.parse_assembly(text)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()  # the code generator would abort the process instead
    return module


def object_code(program: Traced, processor: Processor, vector: Vector) -> bytes:
    text = module_text(program, processor, vector)
    with LLVM:
        machine = target_machine(processor)
        return machine.emit_object(parsed(text, machine))


def loaded(code: bytes) -> Callable[[Sequence[NDArray[Any]]], None]:
    """The object code as a function of its buffers. Other threads run while it does."""
    with LLVM:
        machine = target_machine(this_processor())
        engine = llvm.create_mcjit_compiler(parsed("", machine), machine, use_lmm=True)
        engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        engine.finalize_object()
        function = ctypes.CFUNCTYPE(None)(engine.get_function_address("simulate"))

    def launch(buffers: Sequence[NDArray[Any]], _owner: Any = engine) -> None:
        assert all(each.flags.c_contiguous for each in buffers)
        function(*(ctypes.c_void_p(each.ctypes.data) for each in buffers))

    return launch
