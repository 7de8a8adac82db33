"""The modules and nets of the deep cases. Every net has a cosine schedule."""

from typing import Any

import torch
from skorch import NeuralNetClassifier
from skorch.callbacks import LRScheduler
from torch import Tensor, nn
from torch.nn import functional
lazy from transformers import AutoModel

from benchmarks.common import models
from benchmarks.common.dataset import NoisyDataset
from benchmarks.common.pretrained import (
    IMAGENET_MEAN,
    IMAGENET_STD,
    SENTENCE_ENCODER,
    build_resnet18,
)

PADDING_ID = 0


def autocast_to_bfloat16(inputs: Tensor) -> torch.autocast:
    """Most CPUs emulate bfloat16, which is several times slower than float32."""
    return torch.autocast(inputs.device.type, torch.bfloat16, enabled=not inputs.is_cpu)


class ImageClassifier(nn.Module):
    """Normalize images with values in [0, 1], and run ``body`` in channels-last format."""

    def __init__(self, body: nn.Module):
        super().__init__()
        self.body = nn.utils.convert_conv2d_weight_memory_format(body, torch.channels_last)
        self.moments = nn.Buffer(torch.tensor([IMAGENET_MEAN, IMAGENET_STD])[..., None, None])

    def forward(self, images: Tensor) -> Tensor:
        mean, std = self.moments
        return self.body(((images - mean) / std).contiguous(memory_format=torch.channels_last))


class SmallCNN(ImageClassifier):
    """The CNN of the accuracy comparison."""

    def __init__(self, shape: tuple[int, ...], n_classes: int):
        super().__init__(models.CNN(shape, n_classes))


class PretrainedResNet(ImageClassifier):
    """An ImageNet ResNet-18 on images resized to 64 pixels; only its last stage and head train."""

    def __init__(self, n_classes: int, pretrained: bool = True):
        body = build_resnet18(n_classes, pretrained=pretrained)
        for name, parameter in body.named_parameters():
            parameter.requires_grad_(name.startswith(("layer4.", "fc.")))
        super().__init__(body)

    def forward(self, images: Tensor) -> Tensor:
        images = functional.interpolate(images, 64, mode="bilinear")
        with autocast_to_bfloat16(images):
            return super().forward(images).float()


class CifarResNet(ImageClassifier):
    """A randomly initialized ResNet-18 with a 3 x 3 stem."""

    def __init__(self, n_classes: int):
        body = build_resnet18(n_classes, pretrained=False)
        body.conv1, body.maxpool = nn.Conv2d(3, 64, 3, padding=1, bias=False), nn.Identity()
        super().__init__(body)

    def forward(self, images: Tensor) -> Tensor:
        with autocast_to_bfloat16(images):
            return super().forward(images).float()


class TextClassifier(nn.Module):
    """The first two layers of a pretrained encoder, with frozen embeddings and mean pooling."""

    def __init__(self, n_classes: int, weights: str = SENTENCE_ENCODER):
        super().__init__()
        options = {"num_hidden_layers": 2, "add_pooling_layer": False}
        self.encoder = AutoModel.from_pretrained(weights, **options)
        self.encoder.embeddings.requires_grad_(False)
        self.head = nn.Linear(self.encoder.config.hidden_size, n_classes)

    def forward(self, token_ids: Tensor) -> Tensor:
        mask = token_ids != PADDING_ID
        with autocast_to_bfloat16(token_ids):
            states = self.encoder(token_ids, mask).last_hidden_state.float() * mask[..., None]
        return self.head(states.sum(dim=1) / mask.sum(dim=1, keepdim=True))


def build_cosine_net(
    module: type[nn.Module], data: NoisyDataset, max_epochs: int, **params: Any
) -> NeuralNetClassifier:
    schedule = [("cosine", LRScheduler("CosineAnnealingLR", T_max=max_epochs))]
    return models.build_net(module, data, max_epochs=max_epochs, callbacks=schedule, **params)


def build_small_cnn_net(data: NoisyDataset, **params: Any) -> NeuralNetClassifier:
    return models.build_cnn_net(data, **params).set_params(module=SmallCNN)


def build_fine_tuning_net(
    module: type[nn.Module], data: NoisyDataset, lr: float, **params: Any
) -> NeuralNetClassifier:
    """Build a net that AdamW trains for 3 epochs."""
    defaults: dict[str, Any] = {"optimizer": torch.optim.AdamW, "optimizer__fused": True}
    defaults |= {"batch_size": 32, "max_epochs": 3}
    return build_cosine_net(module, data, lr=lr, **defaults | params)


def build_cifar_resnet_net(data: NoisyDataset, **params: Any) -> NeuralNetClassifier:
    """Build the net of the ``gpu`` preset."""
    optimizer = models.SGD | {"optimizer__nesterov": True, "optimizer__weight_decay": 5e-4}
    defaults: dict[str, Any] = optimizer | {"lr": 0.2, "batch_size": 512, "max_epochs": 100}
    return build_cosine_net(CifarResNet, data, **defaults | params)
