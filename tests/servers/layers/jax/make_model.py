"""Writes seeded weights for Keras' ResNet-50, a picture, and the model's answer to it in float32."""

import sys
from pathlib import Path
from typing import Any

import keras
import numpy as np

random = np.random.default_rng(0)


def seeded(variable: Any) -> Any:
    """Values that keep the signal's size through all the layers, so that float16 holds it."""
    if variable.name == "kernel":
        inputs = np.prod(variable.shape[:-1])
        return random.standard_normal(variable.shape, "float32") * np.sqrt(2 / inputs)
    if variable.path.endswith("_3_bn/gamma"):
        return np.full(variable.shape, 0.25)
    return np.full(variable.shape, variable.name in ("gamma", "moving_variance"))


def main(folder: Path) -> None:
    with keras.StatelessScope(initialize_variables=False):
        model = keras.applications.ResNet50(weights=None, classifier_activation=None)
    weights = {variable.path: seeded(variable).astype("float16") for variable in model.variables}
    picture = random.standard_normal((1, 224, 224, 3)).astype("float16")
    scores, _ = model.stateless_call(
        [weights[variable.path].astype("float32") for variable in model.trainable_variables],
        [weights[variable.path].astype("float32") for variable in model.non_trainable_variables],
        picture.astype("float32"),
    )
    np.savez(folder / "resnet-50.npz", **weights)
    np.savez(folder / "example.npz", picture=picture, scores=scores)


main(Path(sys.argv[1]))
