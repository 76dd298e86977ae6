"""Published models, and small networks that train, on "cuda" against "cpu"."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import nn

from .compare import F32, TF32, on_both

PROMPT = "The capital of France is"


def pretrained(kind: str, name: str) -> Any:
    import transformers

    return getattr(transformers, kind).from_pretrained(name)


def resnet_50() -> Any:
    return pretrained("AutoModelForImageClassification", "microsoft/resnet-50")


def classify(load: Callable[[], Any], device: str) -> Any:
    images = torch.randn(2, 3, 224, 224).to(device)
    return load().to(device)(images).logits


def generate(kind: str, name: str, device: str) -> Any:
    prompt = pretrained("AutoTokenizer", name)(PROMPT, return_tensors="pt").to(device)
    return greedy(pretrained(kind, name).to(device, torch.float32), **prompt)


def greedy(model: Any, **inputs: Any) -> Any:
    options = {"do_sample": False, "output_logits": True, "return_dict_in_generate": True}
    output = model.generate(**inputs, max_new_tokens=8, **options)
    return [output.sequences, *(output.logits or [])]


def whisper(device: str) -> Any:
    name, time = "openai/whisper-tiny", torch.arange(32000) / 16000
    sound = torch.sin(2 * math.pi * (220 + 200 * time) * time).numpy()
    extract = pretrained("AutoFeatureExtractor", name)
    features = extract(sound, sampling_rate=16000, return_tensors="pt").input_features.to(device)
    model = pretrained("WhisperForConditionalGeneration", name).to(device)
    tokens = model.generate(features, max_new_tokens=8, language="en")
    return [tokens, model(features, decoder_input_ids=tokens).logits]


def diffuse(device: str) -> Any:
    from diffusers import DDPMPipeline

    pipeline = DDPMPipeline.from_pretrained("google/ddpm-cifar10-32").to(device)
    pipeline.set_progress_bar_config(disable=True)
    random = torch.Generator().manual_seed(1)
    images = pipeline(generator=random, num_inference_steps=3, output_type="np").images
    return torch.from_numpy(images)


def encode_speech(device: str) -> Any:
    model = pretrained("Wav2Vec2ForCTC", "facebook/wav2vec2-base-960h").to(device)
    return model(torch.randn(1, 16000).to(device)).logits


def train_classifier(device: str) -> Any:
    """It learns in which quarter of a noisy image a bright square lies."""
    labels, images = torch.randint(4, (64,)), torch.randn(64, 1, 16, 16)
    for image, label in zip(images, labels.tolist(), strict=True):
        image[0, label // 2 * 8 :, label % 2 * 8 :][:8, :8] += 0.5
    layers = [nn.Conv2d(1, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2)]
    layers += [nn.Conv2d(8, 8, 3, stride=2), nn.GELU(), nn.Flatten(), nn.Linear(72, 4)]
    model = nn.Sequential(*layers).to(device)
    optimiser, losses = torch.optim.SGD(model.parameters(), 0.05, momentum=0.9), []
    for _ in range(30):
        optimiser.zero_grad()
        loss = F.cross_entropy(model(images.to(device)), labels.to(device))
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    assert losses[-1] < losses[0] / 10, f"the loss only fell from {losses[0]} to {losses[-1]}"
    return losses


def infer(function: Callable[[str], Any], tolerance: float) -> None:
    with torch.no_grad():
        on_both(function, tolerance)


vit = partial(pretrained, "AutoModelForImageClassification", "google/vit-base-patch16-224")
gpt_2 = partial(generate, "AutoModelForCausalLM", "openai-community/gpt2")
t5 = partial(generate, "AutoModelForSeq2SeqLM", "google-t5/t5-small")

CASES: dict[str, Callable[[], None]] = {
    "ResNet-50": partial(infer, partial(classify, resnet_50), TF32),
    "ViT": partial(infer, partial(classify, vit), TF32),
    "GPT-2": partial(infer, gpt_2, F32),
    "T5": partial(infer, t5, F32),
    "Whisper": partial(infer, whisper, TF32),
    "wav2vec 2.0": partial(infer, encode_speech, TF32),
    "DDPM": partial(infer, diffuse, TF32),
    "training": partial(on_both, train_classifier, TF32),
}
