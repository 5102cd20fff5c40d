"""Keras' ResNet-50 on JAX, in float16, as an application for uvicorn. On a GPU, its convolutions are MIOpen's."""

from typing import Any

import jax
import keras
import numpy as np
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

keras.config.set_dtype_policy("float16")
with keras.StatelessScope(initialize_variables=False):
    model = keras.applications.ResNet50(weights=None, classifier_activation=None)

weights = np.load("/models/resnet-50.npz")
example = dict(np.load("/models/example.npz"))


def load(variables: list[Any]) -> Any:
    return jax.device_put([weights[variable.path].astype(variable.dtype) for variable in variables])


state = load(model.trainable_variables), load(model.non_trainable_variables)
classify = jax.jit(lambda state, picture: model.stateless_call(*state, picture)[0])


def health(_: Request) -> JSONResponse:
    return JSONResponse({})


def run(_: Request) -> JSONResponse:
    """Classifies the example. `error` is the worst score's distance from float32's, as a share of the largest."""
    scores = classify(state, example["picture"])
    distances = np.nan_to_num(np.asarray(scores, "float32")) - example["scores"]
    error = np.abs(distances).max() / np.abs(example["scores"]).max()
    return JSONResponse({"device": scores.device.platform, "error": float(error)})


app = Starlette(routes=[Route("/health", health), Route("/run", run)])
