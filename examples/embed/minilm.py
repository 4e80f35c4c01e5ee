"""all-MiniLM-L6-v2 as an `embed` function. Its ONNX copy (90 MB) needs no torch.

pip install onnxruntime 'tokenizers>=1' huggingface_hub
"""

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

MODEL = "Xenova/all-MiniLM-L6-v2"
PADDING = 0

# Loaded on import, so that the first query's time limit is not spent on a download.
onnxruntime.disable_telemetry_events()
tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json")).compile()
model = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"), providers=["CPUExecutionProvider"])


def embed(text):
    """The mean of the vectors of the first 128 tokens, at unit length."""
    ids = np.array([[token for token in tokenizer.encode(text).ids if token != PADDING]], dtype=np.int64)
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    mean = model.run(None, inputs)[0][0].mean(axis=0)
    return mean / np.linalg.norm(mean)
