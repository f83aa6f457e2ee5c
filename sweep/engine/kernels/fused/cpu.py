"""The fused kernel on a CPU: compiled to object code by llvmlite, and called through ctypes."""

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
from sweep.engine.kernels.fused.program import Traced, trace_program
from sweep.engine.kernels.interface import Program, Samples, Signature
from sweep.engine.pytrees import Packed
from sweep.models.model import Instant

LLVM = threading.Lock()  # llvmlite's context is shared between threads
FLUSH_TO_ZERO = 0x8040  # in x86's MXCSR. A subnormal number would cost a hundred cycles
# SIMD registers for each value. With one, each instruction waits for the last, and with more the
# loop overflows the instruction cache.
REGISTERS = 2
# For each value of --xla_cpu_max_isa, LLVM's name of a processor with no more, and its features.
ISA_LIMITS = {
    "AVX2": ("x86-64-v3", "+avx2"),
    "AVX": ("sandybridge", "+avx"),
    "SSE4_2": ("x86-64-v2", "+sse2"),
}


class Simd(NamedTuple):
    name: str
    register_bytes: int


X86_SIMD = {  # by LLVM's feature, widest first
    "+avx512f": Simd("AVX-512", 64),
    "+avx2": Simd("AVX2", 32),
    "+avx": Simd("AVX", 32),
    "+sse2": Simd("SSE", 16),
}


class Processor(NamedTuple):
    """The target of code generation, in LLVM's names."""

    triple: str
    name: str
    features: str

    @property
    def simd(self) -> Simd:
        """The widest instruction set. Other architectures than x86 are taken to have 16 bytes."""
        present = (simd for it, simd in X86_SIMD.items() if it in self.features.split(","))
        return next(present, Simd(self.triple.partition("-")[0], 16))

    def vector(self, precision: str) -> Vector:
        size = np.dtype(precision).itemsize
        mask = "bool" if self.simd.name == "AVX-512" else f"int{8 * size}"
        return Vector(self.simd.register_bytes // size, REGISTERS, mask)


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


def target_machine(processor: Processor) -> Any:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    target = llvm.Target.from_triple(processor.triple)
    return target.create_target_machine(
        processor.name, processor.features, reloc="pic", codemodel="small", jit=True
    )


def parse(text: str, machine: Any) -> Any:
    module = llvm.parse_assembly(text)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()  # the code generator would abort the process instead
    return module


def object_code(program: Traced, vector: Vector) -> bytes:
    text = module_text(program, this_processor(), vector)
    with LLVM:
        machine = target_machine(this_processor())
        return machine.emit_object(parse(text, machine))


def link(code: bytes) -> Callable[[Sequence[NDArray[Any]]], None]:
    """Load object code as a function of its buffers. It releases the GIL while it runs."""
    with LLVM:
        machine = target_machine(this_processor())
        engine = llvm.create_mcjit_compiler(parse("", machine), machine, use_lmm=True)
        engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        engine.finalize_object()
        function = ctypes.CFUNCTYPE(None)(engine.get_function_address("simulate"))

    def launch(buffers: Sequence[NDArray[Any]], _keep_alive: Any = engine) -> None:
        assert all(each.flags.c_contiguous for each in buffers)
        function(*(ctypes.c_void_p(each.ctypes.data) for each in buffers))

    return launch


def _key(signature: Signature) -> Any:
    return "fused", signature._replace(device=None), compiler_id()
