"""The fused kernel on a CPU: compiled to object code by llvmlite, and called through ctypes."""

import ctypes
import os
import pickle
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache as memoized
from typing import Any, NamedTuple

import llvmlite
import llvmlite.binding as llvm
import numpy as np
from numpy.typing import NDArray

from sweep.engine import cache
from sweep.engine.kernels.fused.ir import Printer, Vector, parameters
from sweep.engine.kernels.fused.program import Traced, trace_program
from sweep.engine.kernels.interface import Program, Samples, Signature
from sweep.engine.pytrees import Packed
from sweep.models.model import Instant

FLUSH_TO_ZERO = 0x8040  # in x86's MXCSR. A subnormal number would cost a hundred cycles
# The SIMD registers that hold each value (the interleave factor). With 1, each instruction waits
# for the one before it. With more than 2, the loop overflows the instruction cache.
REGISTERS = 2
# For each value of --xla_cpu_max_isa, LLVM's name and features of a processor with that limit.
ISA_LIMITS = {
    "AVX2": ("x86-64-v3", "+avx2"),
    "AVX": ("sandybridge", "+avx"),
    "SSE4_2": ("x86-64-v2", "+sse2"),
}
# The x86 instruction sets, widest first, by LLVM's name for the feature.
X86_SIMD = {"+avx512f": "AVX-512", "+avx2": "AVX2", "+avx": "AVX", "+sse2": "SSE"}
REGISTER_BYTES = {"AVX-512": 64, "AVX2": 32, "AVX": 32}  # any other is taken to have 16

_llvm_lock = threading.Lock()  # llvmlite's context is shared between threads


class Processor(NamedTuple):
    """The target of code generation, in LLVM's names."""

    triple: str
    name: str
    features: str

    @property
    def simd(self) -> str:
        """The name of the widest x86 instruction set, or else of the architecture."""
        present = (name for it, name in X86_SIMD.items() if it in self.features.split(","))
        return next(present, self.triple.partition("-")[0])

    def vector(self, precision: str) -> Vector:
        size = np.dtype(precision).itemsize
        mask = "bool" if self.simd == "AVX-512" else f"int{8 * size}"
        return Vector(REGISTER_BYTES.get(self.simd, 16) // size, REGISTERS, mask)


@memoized
def this_processor() -> Processor:
    """The host's CPU, limited by any `--xla_cpu_max_isa` in XLA_FLAGS as XLA's kernels are."""
    triple, features = llvm.get_process_triple(), llvm.get_host_cpu_features().flatten()
    asked = re.search(r"--xla_cpu_max_isa=(\w+)", os.environ.get("XLA_FLAGS", ""))
    limit = ISA_LIMITS.get(asked[1].upper()) if asked else None
    if limit and limit[1] in features.split(","):
        return Processor(triple, *limit)
    return Processor(triple, llvm.get_host_cpu_name(), features)


def compiler_id() -> tuple[str, Processor]:
    return llvmlite.__version__, this_processor()


def is_cached(signature: Signature) -> bool:
    return cache.read(_key(signature)) is not None


def program(signature: Signature) -> Program:
    """The program for blocks of any width, from the disk cache if it is there."""
    if not (stored := cache.read(_key(signature))):
        traced, vector = trace_program(signature), this_processor().vector(signature.precision)
        stored = pickle.dumps((object_code(traced, vector), traced.columns))
        cache.write(_key(signature), stored)
    code, columns = pickle.loads(stored)
    simulate = link(code)

    def advance(constants: Packed, state: Packed, times: Instant, tables: Any) -> Any:
        width, count = next(iter(state.values())).shape[1], len(times.step) - 1
        final = {dtype: np.empty_like(values) for dtype, values in state.items()}
        samples = np.empty((count, len(columns), width), signature.precision)
        inputs = *times, *constants.values(), *state.values(), *tables
        simulate([np.array([width, count], np.int32), *inputs, *final.values(), samples])
        return final, Samples(samples, columns)

    return advance


def module_text(program: Traced, processor: Processor, vector: Vector) -> str:
    """The IR of `simulate(buffers...)`, which runs the graph on a block, a vector at a time."""
    body = Printer(program.graph, vector)
    arguments = ", ".join(f"ptr %{each.name}" for each in program.buffers)
    enter = leave = ""
    if processor.triple.startswith("x86"):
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


@contextmanager
def parsed(text: str, processor: Processor) -> Iterator[tuple[Any, Any]]:
    """Lock LLVM, and yield the module that `text` defines and the processor's target machine."""
    with _llvm_lock:
        llvm.initialize_all_targets()
        llvm.initialize_all_asmprinters()
        machine = llvm.Target.from_triple(processor.triple).create_target_machine(
            processor.name, processor.features, reloc="pic", codemodel="small", jit=True
        )
        module = llvm.parse_assembly(text)
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        module.verify()  # on invalid IR, the code generator would abort the process
        yield module, machine


def object_code(program: Traced, vector: Vector) -> bytes:
    processor = this_processor()
    with parsed(module_text(program, processor, vector), processor) as (module, machine):
        return machine.emit_object(module)


def link(code: bytes) -> Callable[[Sequence[NDArray[Any]]], None]:
    """Load object code as a Python function of its buffers, which releases the GIL."""
    with parsed("", this_processor()) as (empty_module, machine):
        engine = llvm.create_mcjit_compiler(empty_module, machine, use_lmm=True)
        engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        engine.finalize_object()
        function = ctypes.CFUNCTYPE(None)(engine.get_function_address("simulate"))

    def launch(buffers: Sequence[NDArray[Any]], _keep_alive: Any = engine) -> None:
        assert all(each.flags.c_contiguous for each in buffers)
        function(*(ctypes.c_void_p(each.ctypes.data) for each in buffers))

    return launch


def _key(signature: Signature) -> Any:
    return "fused", signature._replace(device=None), compiler_id()
