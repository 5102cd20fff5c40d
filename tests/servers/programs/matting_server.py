"""Cuts an object out of a picture, on the CPU."""

import numpy as np
from pymatting import estimate_alpha_cf
from serving import serve


def run() -> dict[str, object]:
    """The picture's left quarter is a bright object. Only the outermost columns are marked as known."""
    picture = np.random.default_rng(0).uniform(0, 0.1, (64, 64, 3))
    picture[:, :16] += 0.9
    known = np.full((64, 64), 0.5)
    known[:, :4], known[:, -4:] = 1, 0
    return {"device": "cpu", "share": float(estimate_alpha_cf(picture, known).mean())}


serve(run)
