"""A GPU for machines that have none: the compiled CUDA kernels, run on the CPU.

Numba's typed LLVM IR for a kernel is caught on its way to NVIDIA's compiler and compiled for the
host. Each CUDA thread is a coroutine that yields at barriers, in a shuffled order. This checks
logic, types and barriers; it says nothing of NVIDIA's optimiser, true concurrency or CuPy.
Needs gcc and glibc.
"""

import ctypes
import functools
import re
import subprocess
import tempfile
from collections import Counter
from unittest import mock

import llvmlite.binding as llvm
import numpy as np

import device_arrays
from gpudt_kernels.cuda.compiler import to_ptx
from gpudt_kernels.cuda.gpu import Gpu

SCHEDULER = r"""
#include <string.h>
#include <ucontext.h>
static ucontext_t scheduler, context[1024];
static char stack[1024][1 << 16], done[1024];
static int thread, threads, block, blocks;
static void (*kernel)(long *);
static long *arguments;
#define REGISTER(name, value) int host_read_ptx_sreg_##name(void) { return value; }
REGISTER(tid_x, thread) REGISTER(ntid_x, threads)
REGISTER(ctaid_x, block) REGISTER(nctaid_x, blocks)
REGISTER(tid_y, 0) REGISTER(ntid_y, 1) REGISTER(ctaid_y, 0) REGISTER(nctaid_y, 1)
REGISTER(tid_z, 0) REGISTER(ntid_z, 1) REGISTER(ctaid_z, 0) REGISTER(nctaid_z, 1)
double host_mul_rn_d(double a, double b) { return a * b; }
void host_barrier0(void) { swapcontext(&context[thread], &scheduler); }
static void enter(void) { kernel(arguments); done[thread] = 1; }

int run(void *f, long *a, int n_blocks, int n, int *block_order, int *order, long *shared) {
  kernel = f; arguments = a; blocks = n_blocks; threads = n;
  for (int b = 0; b < blocks; b++) {
    block = block_order[b];
    if (!*shared) {  /* no shared memory, so no barriers */
      for (int i = 0; i < n; i++) { thread = order[i]; kernel(arguments); }
      continue;
    }
    for (long *s = shared; *s; s += 2) memset((void *)s[0], 0xA5, s[1]);
    for (int i = 0; i < n; i++) {
      getcontext(&context[i]);
      done[i] = 0;
      context[i].uc_link = &scheduler;
      context[i].uc_stack = (stack_t){.ss_sp = stack[i], .ss_size = sizeof stack[i]};
      makecontext(&context[i], enter, 0);
    }
    for (int ended = 0; !ended;) {
      for (int i = 0; i < n; i++) {
        thread = order[i];
        swapcontext(&scheduler, &context[thread]);
        ended += done[thread];
      }
      if (ended && ended < n) return 1;
    }
  }
  return 0;
}"""


@functools.cache
def scheduler():
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    with tempfile.TemporaryDirectory() as folder:
        library = f"{folder}/scheduler.so"
        command = ["gcc", "-O1", "-shared", "-fPIC", "-xc", "-", "-o", library]
        subprocess.run(command, input=SCHEDULER, text=True, check=True)
        llvm.load_library_permanently(library)
        return ctypes.CDLL(library)


def for_the_host(ir):
    ir = re.sub(r'(?m)^(target |@"llvm.used"|!nvvm).*$', "", ir).replace(" addrspace(3)", "")
    ir = ir.replace("addrspacecast", "bitcast")
    ir = re.sub(r"llvm\.nvvm\.([\w.]+)", lambda m: "host_" + m[1].replace(".", "_"), ir)
    if not (kernel := re.search(r'(?m)^define void (@"_ZN.*?")\((.*)\)', ir)):
        return ir
    kinds = [parameter.split()[0] for parameter in kernel[2].split(", ")]
    loads = "".join(
        f"%p{i} = getelementptr i64, ptr %a, i64 {i}\n%v{i} = load {kind}, ptr %p{i}\n"
        for i, kind in enumerate(kinds)
    )
    values = ", ".join(f"{kind} %v{i}" for i, kind in enumerate(kinds))
    return (
        f"{ir}\ndefine void @entry(ptr %a) {{\n{loads}call void {kernel[1]}({values})\nret void\n}}"
    )


@functools.cache
def build(kernel):
    from numba.cuda.cudadrv import nvvm

    with mock.patch.object(nvvm, "compile_ir", return_value=b"") as nvidia:
        to_ptx(kernel, (9, 0))
    module = llvm.parse_assembly("")
    for ir in nvidia.call_args.args[0]:
        module.link_in(llvm.parse_assembly(for_the_host(ir)))
    unknown = [
        function.name
        for function in module.functions
        if function.is_declaration
        and not function.name.startswith("llvm.")
        and not hasattr(scheduler(), function.name)
    ]
    assert not unknown, f"the emulation lacks {unknown}"
    machine = llvm.Target.from_default_triple().create_target_machine(opt=0)
    sizes = {
        variable.name: machine.target_data.get_abi_size(variable.global_value_type)
        for variable in module.global_variables
        if "smem" in variable.name
    }
    assert sizes or "host_barrier0" not in {function.name for function in module.functions}
    engine = llvm.create_mcjit_compiler(module, machine)
    engine.finalize_object()
    shared = [
        x for name, size in sizes.items() for x in (engine.get_global_value_address(name), size)
    ]
    return engine, np.array([*shared, 0], np.int64)


class PretendGpu(Gpu):
    """Host memory that refuses to mix with NumPy's, as CuPy's does."""

    block = 32

    def __init__(self, memory=1 << 28):
        self.xp, self.memory = device_arrays, memory
        self.launches = Counter()

    def free_bytes(self):
        return self.memory

    def upload(self, array):
        return self.xp.asarray(array)


class EmulatedGpu(PretendGpu):
    def start(self, kernel, n_blocks, args, values):
        self.launches[kernel.__name__] += 1
        engine, shared = build(kernel)
        words = np.array(
            [
                value.view(np.int64)
                if np.isscalar(value)
                else value.__cuda_array_interface__["data"][0]
                for value in values
            ]
        )
        random = np.random.default_rng(self.launches.total())
        orders = [random.permutation(n).astype(np.int32) for n in (n_blocks, self.block)]
        entry = ctypes.c_void_p(engine.get_function_address("entry"))
        pointers = [array.ctypes for array in (*orders, shared)]
        stuck = scheduler().run(entry, words.ctypes, n_blocks, self.block, *pointers)
        assert not stuck, f"in {kernel.__name__}, some threads returned while others wait"
