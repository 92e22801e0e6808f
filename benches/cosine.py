"""Compares evolve's stored vectors with a plain f32 forward pass of the same model, in NumPy."""

import json
import math
import os
from pathlib import Path

import corpora
import numpy as np
import vectors
import workload
from options import Options
from report import Section, verdict
from tokenizers import Tokenizer  # type: ignore[import-not-found]
from vectors import Matrix

MODEL = "ibm-granite--granite-embedding-107m-multilingual"
# As many as evolve reads of an item.
TOKENS = 256
erf = np.frompyfunc(math.erf, 1, 1)


class Reference:
    """XLM-RoBERTa with bfloat16 weights, pooled by its first token."""

    def __init__(self, folder: Path) -> None:
        self.config = json.loads((folder / "config.json").read_text())
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(TOKENS)
        content = (folder / "model.safetensors").read_bytes()
        start = 8 + int.from_bytes(content[:8], "little")
        self.weights: dict[str, Matrix] = {}
        for name, tensor in json.loads(content[8:start]).items():
            if tensor.get("dtype") == "BF16":
                halves = np.frombuffer(
                    content, np.uint16, math.prod(tensor["shape"]), start + tensor["data_offsets"][0]
                )
                self.weights[name] = (halves.astype(np.uint32) << 16).view(np.float32).reshape(tensor["shape"])

    def linear(self, name: str, x: Matrix) -> Matrix:
        return x @ self.weights[f"{name}.weight"].T + self.weights[f"{name}.bias"]

    def norm(self, name: str, x: Matrix) -> Matrix:
        unit: Matrix = (x - x.mean(-1, keepdims=True)) / np.sqrt(
            x.var(-1, keepdims=True) + self.config["layer_norm_eps"]
        )
        return unit * self.weights[f"{name}.LayerNorm.weight"] + self.weights[f"{name}.LayerNorm.bias"]

    def layer(self, name: str, x: Matrix) -> Matrix:
        heads = self.config["num_attention_heads"]
        query, key, value = (
            self.linear(f"{name}.attention.self.{part}", x).reshape(len(x), heads, -1).swapaxes(0, 1)
            for part in ("query", "key", "value")
        )
        scores = query @ key.swapaxes(1, 2) / math.sqrt(query.shape[-1])
        scores = np.exp(scores - scores.max(-1, keepdims=True))
        attended = (scores / scores.sum(-1, keepdims=True) @ value).swapaxes(0, 1).reshape(x.shape)
        x = self.norm(f"{name}.attention.output", x + self.linear(f"{name}.attention.output.dense", attended))
        wide = self.linear(f"{name}.intermediate.dense", x)
        wide = wide * (1 + erf(wide / math.sqrt(2)).astype(np.float32)) / 2
        return self.norm(f"{name}.output", x + self.linear(f"{name}.output.dense", wide))

    def embed(self, text: str) -> Matrix:
        ids = self.tokenizer.encode(text).ids
        positions = np.arange(len(ids)) + self.config["pad_token_id"] + 1
        x = self.weights["embeddings.word_embeddings.weight"][ids]
        x = x + self.weights["embeddings.position_embeddings.weight"][positions]
        x = self.norm("embeddings", x + self.weights["embeddings.token_type_embeddings.weight"][0])
        for number in range(self.config["num_hidden_layers"]):
            x = self.layer(f"encoder.layer.{number}", x)
        return np.asarray(x[0] / np.linalg.norm(x[0]))


def run(options: Options) -> Section:
    long = [entry.document.text[:800] for entry in corpora.entries(options.data)[::8]]
    items = [item.text for item in workload.spare_items(options.data)[:60]]
    texts = [corpora.one_line(text) for text in [*workload.queries(options.data)[:120], *items, *long]]
    ours = vectors.embedded(options, "cosine", texts)
    reference = Reference(Path(os.environ["HF_HOME"]) / "evolve" / MODEL)
    cosines = [float(vector @ reference.embed(text)) for text, vector in zip(texts, ours, strict=True)]
    least, middle = min(cosines), float(np.median(cosines))
    section = Section("Vectors against the reference", {"texts": len(texts), "min": least, "median": middle})
    section.table(
        ["Real texts", "Target", "Least cosine", "Median", "Result"],
        [[str(len(texts)), "0.99", f"{least:.5f}", f"{middle:.5f}", verdict(least >= 0.99)]],
    )
    return section
