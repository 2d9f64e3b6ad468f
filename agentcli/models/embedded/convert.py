"""Converts a SmolLM2 or SmolLM3 checkpoint (safetensors) to GGUF, without PyTorch."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401  Teaches NumPy bfloat16, which the weights are stored in.
import numpy as np
from safetensors import safe_open


@dataclass(frozen=True)
class Family:
    architecture: gguf.MODEL_ARCH
    vocabulary: int  # its size tells the family's tokenizer from that of another model with the same layout
    pre_tokenizer: str
    quantisation: str  # the default


FAMILIES = {
    "llama": Family(gguf.MODEL_ARCH.LLAMA, 49152, "smollm", "Q8_0"),
    "smollm3": Family(gguf.MODEL_ARCH.SMOLLM3, 128256, "smaug-bpe", "Q4_0"),
}
# These lose the most from rounding, and are a small part of the weights.
_KEPT_AT_8_BITS = ("embed_tokens", "lm_head", "k_proj", "v_proj")


def family_of(config: dict[str, Any]) -> Family | None:
    """None for a checkpoint that cannot be converted."""
    family = FAMILIES.get(config.get("model_type", ""))
    return (
        family if family and family.vocabulary == config.get("vocab_size") and not config.get("rope_scaling") else None
    )


def convert(folder: Path, target: Path, quantisation: str, advance: Callable[[int, int], None]) -> None:
    """Writes `target` from the checkpoint in `folder`, calling `advance(tensors done, tensors in all)`."""
    config = _json(folder / "config.json")
    family = FAMILIES[config["model_type"]]
    writer = gguf.GGUFWriter(target, gguf.MODEL_ARCH_NAMES[family.architecture])
    writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{quantisation}"])
    _describe_model(writer, config)
    _describe_tokenizer(writer, folder, config, family)
    names = gguf.get_tensor_name_map(family.architecture, config["num_hidden_layers"])
    rotary_heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    shards: list[Any] = [safe_open(file, "numpy") for file in sorted(folder.glob("model*.safetensors"))]
    places = {key: shard for shard in shards for key in shard.keys()}  # noqa: SIM118  It is not a dict.
    for done, (key, shard) in enumerate(places.items(), 1):
        tensor, part = shard.get_tensor(key).astype(np.float32), key.split(".")[-2]
        if heads := rotary_heads.get(part):
            # llama.cpp rotates neighbouring rows of a head, where the checkpoint pairs its two halves.
            tensor = tensor.reshape(heads, 2, -1, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
        name = names.get_name(key, try_suffixes=(".weight", ".bias")) or key
        if tensor.ndim == 2:
            kind = gguf.GGMLQuantizationType["Q8_0" if part in _KEPT_AT_8_BITS else quantisation]
            writer.add_tensor(name, gguf.quants.quantize(tensor, kind), raw_dtype=kind)
        else:
            writer.add_tensor(name, tensor)
        advance(done, len(places))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


def _describe_model(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_vocab_size(config["vocab_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])


def _describe_tokenizer(writer: gguf.GGUFWriter, folder: Path, config: dict[str, Any], family: Family) -> None:
    tokenizer = _json(folder / "tokenizer.json")
    added = tokenizer["added_tokens"]
    vocabulary = tokenizer["model"]["vocab"] | {token["content"]: token["id"] for token in added}
    kinds = {token["content"]: gguf.TokenType["CONTROL" if token["special"] else "USER_DEFINED"] for token in added}
    tokens = sorted(vocabulary, key=vocabulary.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(family.pre_tokenizer)
    writer.add_token_list(tokens)
    writer.add_token_types([kinds.get(token, gguf.TokenType.NORMAL) for token in tokens])
    writer.add_token_merges(
        [pair if isinstance(pair, str) else " ".join(pair) for pair in tokenizer["model"]["merges"]]
    )
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    if (file := folder / "chat_template.jinja").exists():
        writer.add_chat_template(file.read_text(encoding="utf-8").replace("[:]", ""))  # llama.cpp cannot parse it
    else:
        writer.add_chat_template(_json(folder / "tokenizer_config.json")["chat_template"])
