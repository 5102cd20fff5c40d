#!/bin/bash
# FastAPI, Transformers and ONNX Runtime, with the model all-MiniLM-L6-v2 (Apache-2.0).
# shellcheck source=tests/servers/layers/helpers.sh
source ../helpers.sh

install_venv /opt/embeddings requirements.txt
PYTHONDONTWRITEBYTECODE=1 /opt/embeddings/bin/hf download Xenova/all-MiniLM-L6-v2 --local-dir /models/minilm \
    onnx/model.onnx config.json tokenizer.json tokenizer_config.json
