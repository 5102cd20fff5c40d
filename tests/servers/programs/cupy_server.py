"""Array arithmetic in CuPy, which compiles a kernel for each operation when it is first used."""

import cupy
from serving import serve


def run() -> dict[str, object]:
    numbers = cupy.arange(1000, dtype="float32")
    total = cupy.exp(numbers * -2).sum()
    mean = cupy.maximum(numbers, 3).mean()
    return {"device": "gpu", "total": str(total), "mean": str(mean)}


serve(run)
