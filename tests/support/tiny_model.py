"""A checkpoint of random weights, small enough for llama.cpp's real server to run in any test."""

import functools
import json

import numpy as np
from safetensors.numpy import save

from agentcli.models.embedded.convert import convert


@functools.cache
def checkpoint(vocabulary=49152, window=2048):
    """SmolLM2's layout and, by default, its vocabulary size, with one narrow layer."""
    shapes = {"model.embed_tokens": (vocabulary, 32), "model.norm": (32,)}
    shapes |= {f"model.layers.0.{norm}_layernorm": (32,) for norm in ("input", "post_attention")}
    shapes |= {f"model.layers.0.self_attn.{part}_proj": (32, 32) for part in "qkvo"}
    shapes |= {f"model.layers.0.mlp.{part}_proj": (32, 32) for part in ("gate", "up", "down")}
    random = np.random.default_rng(1)
    tokens = ["<|im_start|>", "<|im_end|>", *map(chr, [*range(33, 127), *range(161, 173), *range(174, 324)]), "ab"]
    tokens += [f"t{n}" for n in range(vocabulary - len(tokens))]
    config = {
        "model_type": "llama",
        "vocab_size": vocabulary,
        "num_hidden_layers": 1,
        "max_position_embeddings": window,
    }
    config |= {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 1, "num_key_value_heads": 1}
    config |= {"rms_norm_eps": 1e-5, "rope_theta": 10000, "bos_token_id": 0, "eos_token_id": 1}
    tokenizer = {"model": {"vocab": {token: n for n, token in enumerate(tokens)}, "merges": [["a", "b"]]}}
    tokenizer["added_tokens"] = [{"id": n, "content": token, "special": True} for n, token in enumerate(tokens[:2])]
    template = "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>{% endfor %}"
    texts = {"config": config, "tokenizer": tokenizer, "tokenizer_config": {"chat_template": template}}
    weights = save({f"{name}.weight": random.normal(size=shape).astype("f2") for name, shape in shapes.items()})
    return {f"{name}.json": json.dumps(text).encode() for name, text in texts.items()} | {"model.safetensors": weights}


def write_gguf(folder, window=2048):
    for name, data in checkpoint(288, window).items():
        (folder / name).write_bytes(data)
    convert(folder, folder / "tiny.gguf", "Q8_0", lambda *_: None)
    return folder / "tiny.gguf"
