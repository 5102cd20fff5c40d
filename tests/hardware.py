"""For hardware.sh: times a small vocoder's first two requests, and checks them against the CPU."""

import sys
import time

import torch
from torch import nn

if not torch.cuda.is_available():
    sys.exit(f"PyTorch {torch.__version__} sees no GPU")

torch.manual_seed(0)
torch.set_grad_enabled(False)
model = nn.Sequential(
    nn.Conv1d(80, 256, 7, padding=3),
    nn.ConvTranspose1d(256, 128, 16, stride=8, padding=4),
    nn.Conv1d(128, 128, 7, padding=9, dilation=3),
    nn.Conv1d(128, 1, 7, padding=3),
)
signal = torch.randn(1, 80, 301)
expected = model(signal)
model, signal = model.to("cuda"), signal.to("cuda")

for request in ("first", "second"):
    started = time.perf_counter()
    result = model(signal).cpu()
    milliseconds = (time.perf_counter() - started) * 1000
    error = float((result - expected).norm() / expected.norm())
    print(f"{request} request: {milliseconds:.0f} ms, relative error {error:.1e}", flush=True)
    if not error < 0.01:  # NaN fails too
        sys.exit("the result differs from the CPU's")
