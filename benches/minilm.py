"""The peers' model, all-MiniLM-L6-v2 on ONNX Runtime.

Usage: minilm.py fetch FOLDER   downloads it
       minilm.py serve FOLDER   serves it as an OpenAI-compatible endpoint on loopback, and prints the port
"""

import base64
import json
import shutil
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from onnxruntime import InferenceSession  # type: ignore[import-not-found]
from tokenizers import Tokenizer  # type: ignore[import-not-found]

REPOSITORY = "Xenova/all-MiniLM-L6-v2"


def fetch(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(hf_hub_download(REPOSITORY, "onnx/model.onnx"), folder / "model.onnx")
    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
    # Padding every text to 128 tokens would slow the peers down.
    tokenizer.no_padding()
    tokenizer.save(str(folder / "tokenizer.json"))


def serve(folder: Path) -> None:
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    session = InferenceSession(str(folder / "model.onnx"))

    def embed(text: str, encoding: str | None) -> str | list[float]:
        ids = np.array([tokenizer.encode(text).ids])
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        vector = session.run(None, inputs)[0][0].mean(axis=0)
        vector /= np.linalg.norm(vector)
        return base64.b64encode(vector.tobytes()).decode() if encoding == "base64" else list(vector.tolist())

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            texts = [request["input"]] if isinstance(request["input"], str) else request["input"]
            encoding = request.get("encoding_format")
            rows = [{"index": at, "embedding": embed(text, encoding)} for at, text in enumerate(texts)]
            body = json.dumps({"object": "list", "model": REPOSITORY, "data": rows}).encode()
            self.send_response_only(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    print(server.server_port, flush=True)
    server.serve_forever()


if __name__ == "__main__":
    {"fetch": fetch, "serve": serve}[sys.argv[1]](Path(sys.argv[2]))
