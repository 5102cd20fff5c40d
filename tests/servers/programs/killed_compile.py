"""usage: killed_compile.py LIBRARY ROUND [SEED]

Checks the answer of the round before, whose compile was killed. With a SEED, it then compiles something new, and
dies at one of that compile's writes to the cache: before a file is opened or renamed, or in the middle of its bytes.
"""

import importlib
import os
import pkgutil
import random
import resource
import signal
import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import triton.language as tl


def bytecode(number: int) -> None:
    import pygments.lexers

    # From the end, where few were imported by an earlier one.
    names = [module.name for module in pkgutil.iter_modules(pygments.lexers.__path__)]
    module = importlib.import_module(f"pygments.lexers.{names[-1 - number]}")
    assert "pygments" in str(module.__doc__).lower()


def total(numbers: tuple[int, ...]) -> int:
    return sum(numbers)


def numba(number: int) -> None:
    from numba import njit

    assert njit(cache=True)(total)((3,) * (number + 1)) == 3 * (number + 1)


def jax(number: int) -> None:
    import jax

    jax.config.update("jax_raise_persistent_cache_errors", True)
    assert jax.jit(lambda x: x * 2 + number)(20) == 40 + number


def cupy(number: int) -> None:
    import cupy

    kernel = cupy.RawKernel(f'extern "C" __global__ void set(int* x) {{ *x = {number}; }}', "set")
    assert kernel.max_threads_per_block > 0


def add(source: "tl.tensor", NUMBER: "tl.constexpr") -> None:
    tl.store(source, tl.load(source) + NUMBER)


def triton(number: int) -> None:
    global tl
    import triton
    import triton.language as tl
    from triton.backends.amd.driver import HIPUtils
    from triton.backends.compiler import GPUTarget

    source = triton.compiler.ASTSource(triton.jit(add), {"source": "*fp32", "NUMBER": "constexpr"}, {"NUMBER": number})
    kernel = triton.compile(source, GPUTarget("hip", "gfx1100", 32))
    HIPUtils().load_binary(kernel.name, kernel.kernel, kernel.metadata.shared, 0)


def die_at_a_write(chance: random.Random, writes: int) -> None:
    left = chance.randrange(writes)
    cut_at = chance.choice([None, chance.randrange(1, 200)])

    def watch(event: str, arguments: tuple[Any, ...]) -> None:
        nonlocal left
        is_open = event == "open" and bool(arguments[2] & (os.O_WRONLY | os.O_RDWR))
        if not (is_open or event == "os.rename") or not str(arguments[0]).startswith(os.environ["ROCM_INIT_CACHE_DIR"]):
            return
        left -= 1
        if left >= 0:
            return
        if is_open and cut_at is not None:
            # The kernel ends the process when the file reaches this size.
            signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_FSIZE, (cut_at, cut_at))
        else:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(watch)


# Each with the least number of opens and renames in one compile.
LIBRARIES = {"bytecode": (bytecode, 2), "numba": (numba, 5), "jax": (jax, 1), "cupy": (cupy, 2), "triton": (triton, 14)}

compile_round, writes = LIBRARIES[sys.argv[1]]
number = int(sys.argv[2])
compile_round(number)
print("answered", flush=True)
if len(sys.argv) > 3:
    die_at_a_write(random.Random(sys.argv[3]), writes)
    compile_round(number + 1)
