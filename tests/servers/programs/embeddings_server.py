"""Sentence embeddings on the CPU, as an application for uvicorn."""

import numpy as np
import onnxruntime
from fastapi import FastAPI
from transformers import AutoTokenizer

tokenizer = AutoTokenizer.from_pretrained("/models/minilm")
model = onnxruntime.InferenceSession("/models/minilm/onnx/model.onnx")


def health() -> dict[str, str]:
    return {}


def run() -> dict[str, str]:
    """Finds the word that is nearest to "cat" in meaning."""
    words = ["cat", "tax", "kitten", "bridge"]
    states = model.run(None, dict(tokenizer(words, return_tensors="np", return_token_type_ids=True)))[0]
    vectors = states.mean(axis=1)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return {"device": "cpu", "nearest": words[1 + (vectors[1:] @ vectors[0]).argmax()]}


app = FastAPI()
app.add_api_route("/health", health)
app.add_api_route("/run", run)
