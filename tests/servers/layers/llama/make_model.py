"""Downloads Hugging Face's SmolLM2-135M-Instruct (Apache-2.0), and writes it as a GGUF file in float16."""

import json
import sys
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401 (teaches NumPy the weights' bfloat16)
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file


def download(name: str) -> Path:
    return Path(hf_hub_download("HuggingFaceTB/SmolLM2-135M-Instruct", name))


def add_shape(writer: Any, config: dict[str, Any]) -> None:
    writer.add_context_length(2048)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])


def add_tokenizer(writer: Any, config: dict[str, Any], tokenizer: dict[str, Any]) -> None:
    ids = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    merges = tokenizer["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    writer.add_token_merges([merge if isinstance(merge, str) else " ".join(merge) for merge in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def interleave_halves(matrix: Any, heads: int) -> Any:
    """Hugging Face rotates row i of a head with row i + n/2, and llama.cpp with its neighbour."""
    return matrix.reshape(heads, 2, -1, matrix.shape[1]).swapaxes(1, 2).reshape(matrix.shape)


def add_weights(writer: Any, config: dict[str, Any], weights: dict[str, Any]) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in weights.items():
        if "q_proj" in name:
            tensor = interleave_halves(tensor, config["num_attention_heads"])
        elif "k_proj" in name:
            tensor = interleave_halves(tensor, config["num_key_value_heads"])
        # llama.cpp wants the norms, which are the only vectors, in float32.
        tensor = tensor.astype("float32" if tensor.ndim == 1 else "float16")
        writer.add_tensor(names.get_name(name, try_suffixes=(".weight",)), tensor)


def main(output: str) -> None:
    config = json.loads(download("config.json").read_bytes())
    writer = gguf.GGUFWriter(output, "llama")
    add_shape(writer, config)
    add_tokenizer(writer, config, json.loads(download("tokenizer.json").read_bytes()))
    add_weights(writer, config, load_file(download("model.safetensors")))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


main(sys.argv[1])
