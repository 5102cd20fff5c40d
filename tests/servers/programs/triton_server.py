"""Compiles a Triton kernel for the first GPU and loads it. Launching one takes PyTorch, which is not here."""

import triton
import triton.language as tl
from serving import serve
from triton.backends.amd.driver import HIPUtils
from triton.backends.compiler import GPUTarget


def add_one(source: tl.tensor, result: tl.tensor, COUNT: tl.constexpr) -> None:
    offsets = tl.arange(0, COUNT)
    tl.store(result + offsets, tl.load(source + offsets) + 1)


def run() -> dict[str, object]:
    hip = HIPUtils()
    gpu = hip.get_device_properties(0)
    target = GPUTarget("hip", gpu["arch"].split(":")[0], gpu["warpSize"])
    signature = {"source": "*fp32", "result": "*fp32", "COUNT": "constexpr"}
    kernel = triton.compile(triton.compiler.ASTSource(triton.jit(add_one), signature, {"COUNT": 64}), target)
    hip.load_binary(kernel.name, kernel.kernel, kernel.metadata.shared, 0)
    return {"device": "gpu", "kernel": kernel.name, "target": target.arch}


serve(run)
