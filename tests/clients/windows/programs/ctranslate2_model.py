"""CTranslate2 runs a tiny decoder with random weights, on the CPU and on CUDA."""

from typing import Any

import ctranslate2 as ct
import numpy as np

WIDTH = 32
WORDS = ["<unk>", "<s>", "</s>", *(f"w{i}" for i in range(61))]
random = np.random.default_rng(0)


def weights(*shape: int) -> Any:
    return (random.normal(size=shape) * 0.2).astype("f4")


def scores(device: str, kind: str) -> Any:
    model = ct.Generator(".", device=device, compute_type=kind)
    assert model.generate_batch([WORDS[3:6]], max_length=8, beam_size=2)[0].sequences[0]
    return model.score_batch([WORDS[3:12]])[0].log_probs


spec = ct.specs.TransformerDecoderModelSpec.from_config(1, 2)
decoder, layer = spec.decoder, spec.decoder.layer[0]
decoder.embeddings.weight, decoder.projection.weight = weights(64, WIDTH), weights(64, WIDTH)
for norm in decoder.layer_norm, layer.self_attention.layer_norm, layer.ffn.layer_norm:
    norm.gamma, norm.beta = 1 + weights(WIDTH), weights(WIDTH)
layer.self_attention.linear[0].weight = weights(3 * WIDTH, WIDTH)
for linear in layer.self_attention.linear[1], layer.ffn.linear_0, layer.ffn.linear_1:
    linear.weight = weights(WIDTH, WIDTH)
spec.register_vocabulary(WORDS)
spec.validate()
spec.optimize()
spec.save(".")

expected = scores("cpu", "float32")
for kind, tolerance in ("float32", 1e-3), ("float16", 0.05), ("int8", 0.2):
    np.testing.assert_allclose(scores("cuda", kind), expected, atol=tolerance)
