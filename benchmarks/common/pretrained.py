"""Pretrained models: an ImageNet ResNet-18 and a sentence encoder."""

from collections import OrderedDict
from collections.abc import Iterable
from itertools import pairwise

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.utils import gen_batches
from torch import Tensor, nn
from torch.nn import functional
lazy from huggingface_hub import hf_hub_download
lazy from safetensors.torch import load_file
lazy from transformers import AutoModel, AutoTokenizer

RESNET18_WEIGHTS = "timm/resnet18.a1_in1k"
SENTENCE_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)


def _build_conv(n_in: int, n_out: int, size: int, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(n_in, n_out, size, stride, padding=size // 2, bias=False)


class ResidualBlock(nn.Module):
    """Two convolutions and a shortcut; the names are those of the published weights."""

    def __init__(self, n_in: int, n_out: int) -> None:
        super().__init__()
        stride = n_out // n_in
        self.conv1, self.bn1 = _build_conv(n_in, n_out, 3, stride), nn.BatchNorm2d(n_out)
        self.conv2, self.bn2 = _build_conv(n_out, n_out, 3), nn.BatchNorm2d(n_out)
        self.downsample = nn.Sequential()
        if stride > 1:
            self.downsample.extend([_build_conv(n_in, n_out, 1, 2), nn.BatchNorm2d(n_out)])

    def forward(self, x: Tensor) -> Tensor:
        residual = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu()))
        return torch.relu(self.downsample(x) + residual)


def build_resnet18(n_classes: int | None = None, *, pretrained: bool = True) -> nn.Sequential:
    """Build a ResNet-18 with a new output layer ``fc``, or 512 features without ``n_classes``."""
    layers: OrderedDict[str, nn.Module] = OrderedDict(
        conv1=_build_conv(3, 64, 7, 2),
        bn1=nn.BatchNorm2d(64),
        relu=nn.ReLU(),
        maxpool=nn.MaxPool2d(3, 2, padding=1),
        **{
            f"layer{index}": nn.Sequential(ResidualBlock(n_in, n_out), ResidualBlock(n_out, n_out))
            for index, (n_in, n_out) in enumerate(pairwise((64, 64, 128, 256, 512)), start=1)
        },
        pool=nn.AdaptiveAvgPool2d(1),
        flatten=nn.Flatten(),
    )
    module = nn.Sequential(layers)
    if pretrained:
        weights = load_file(hf_hub_download(RESNET18_WEIGHTS, "model.safetensors"))
        module.load_state_dict({k: w for k, w in weights.items() if not k.startswith("fc.")})
    if n_classes is not None:
        module.add_module("fc", nn.Linear(512, n_classes))
    return module


def preprocess_images(images: Tensor, size: int) -> Tensor:
    """Resize a batch of uint8 images to ``size`` pixels, and apply ImageNet normalization."""
    mean, std = torch.tensor([IMAGENET_MEAN, IMAGENET_STD])[..., None, None]
    resized = functional.interpolate(images / 255, size=size, mode="bilinear")
    return ((resized - mean) / std).contiguous(memory_format=torch.channels_last)


def embed_images(images: NDArray[np.uint8], size: int) -> NDArray[np.float32]:
    """Return the pretrained features of uint8 images, resized to ``size`` pixels."""
    module = build_resnet18().eval()
    with torch.inference_mode():
        batches = torch.from_numpy(images).split(128)
        features = [module(preprocess_images(batch, size)) for batch in batches]
    return torch.cat(features).numpy()


def embed_sentences(texts: Iterable[str]) -> NDArray[np.float32]:
    """Return mean-pooled unit-norm embeddings."""
    tokenizer = AutoTokenizer.from_pretrained(SENTENCE_ENCODER)
    module = AutoModel.from_pretrained(SENTENCE_ENCODER).eval()
    token_ids = tokenizer(list(texts), truncation=True, max_length=128)["input_ids"]
    # Batches of similar length need little padding.
    order = np.argsort([len(ids) for ids in token_ids], kind="stable")
    embeddings = np.empty((len(order), module.config.hidden_size), dtype=np.float32)
    with torch.inference_mode():
        for indices in (order[batch] for batch in gen_batches(len(order), 32)):
            ids = [token_ids[index] for index in indices]
            inputs = tokenizer.pad({"input_ids": ids}, return_tensors="pt")
            states = module(**inputs).last_hidden_state * inputs["attention_mask"][..., None]
            embeddings[indices] = functional.normalize(states.float().sum(dim=1)).numpy()
    return embeddings
