"""The paper's image networks, with scaling and augmentation on the device."""

from itertools import pairwise
from typing import Any

import torch
from skorch import NeuralNetClassifier
from skorch.callbacks import LRScheduler
from torch import Tensor, nn
from torch.nn import functional
lazy from transformers import ResNetModel

from benchmarks.common import models
from benchmarks.common.dataset import NoisyDataset
from benchmarks.common.pretrained import IMAGENET_MEAN, IMAGENET_STD
from sklearn_lgd.losses import GeneralizedCrossEntropy

SGD = models.SGD | {"optimizer__weight_decay": 1e-4, "iterator_valid__batch_size": 512}


def flip_and_crop(images: Tensor) -> Tensor:
    """Mirror half of the images, and translate each by up to an eighth of its side."""
    n_images, _, _, side = images.shape
    margin, device = side // 8, images.device
    offsets = torch.randint(2 * margin + 1, (2, n_images, 1), device=device)
    rows, columns = offsets + torch.arange(side, device=device)
    columns = torch.where(torch.rand(n_images, 1, device=device) < 0.5, columns.flip(1), columns)
    pixels = functional.pad(images, [margin] * 4).permute(0, 2, 3, 1)
    indices = torch.arange(n_images, device=device)[:, None, None]
    return pixels[indices, rows[:, :, None], columns[:, None, :]].permute(0, 3, 1, 2)


class ImageModule(nn.Module):
    """Run ``body`` in channels-last format on square images with values from 0 to 255."""

    def __init__(self, body: nn.Module, n_channels: int, augment: bool, autocast: bool):
        super().__init__()
        self.body = nn.utils.convert_conv2d_weight_memory_format(body, torch.channels_last)
        self.augment, self.autocast = augment, autocast
        moments = torch.tensor([IMAGENET_MEAN, IMAGENET_STD])[:, :n_channels, None, None]
        self.moments = nn.Buffer(255 * moments)

    def forward(self, images: Tensor) -> Tensor:
        images = (images - self.moments[0]) / self.moments[1]
        images = flip_and_crop(images) if self.augment and self.training else images
        with torch.autocast(images.device.type, torch.bfloat16, enabled=self.autocast):
            return self.body(images.contiguous(memory_format=torch.channels_last)).float()


class PreActBlock(nn.Module):
    """A residual block that normalizes before each convolution."""

    def __init__(self, n_in: int, n_out: int, dropout: float):
        super().__init__()
        stride = n_out // n_in
        self.activation = nn.Sequential(nn.BatchNorm2d(n_in), nn.ReLU())
        self.residual = nn.Sequential(
            nn.Conv2d(n_in, n_out, 3, stride, padding=1, bias=False),
            *(nn.BatchNorm2d(n_out), nn.ReLU(), nn.Dropout(dropout)),
            nn.Conv2d(n_out, n_out, 3, padding=1, bias=False),
        )
        self.projection = nn.Conv2d(n_in, n_out, 1, stride, bias=False) if stride > 1 else None

    def forward(self, x: Tensor) -> Tensor:
        activated = self.activation(x)
        return (self.projection(activated) if self.projection else x) + self.residual(activated)


class PreActResNet18(ImageModule):
    """The network of the paper's CIFAR experiments."""

    def __init__(
        self, n_classes: int, n_channels: int = 3, dropout: float = 0.3, augment: bool = True
    ):
        widths = (64, 64, 64, 128, 128, 256, 256, 512, 512)
        body = nn.Sequential(
            nn.Conv2d(n_channels, 64, 3, padding=1, bias=False),
            *(PreActBlock(n_in, n_out, dropout) for n_in, n_out in pairwise(widths)),
            *(nn.BatchNorm2d(512), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten()),
            nn.Linear(512, n_classes),
        )
        super().__init__(body, n_channels, augment, autocast=True)


class _PooledClassifier(nn.Module):
    def __init__(self, backbone: Any, n_classes: int):
        super().__init__()
        self.backbone, self.head = backbone, nn.Linear(backbone.config.hidden_sizes[-1], n_classes)

    def forward(self, images: Tensor) -> Tensor:
        return self.head(self.backbone(images).pooler_output.flatten(1))


class ResNet50(ImageModule):
    """A pretrained ResNet-50. ``light`` trains only its last stage, in float32, unaugmented."""

    def __init__(self, n_classes: int, light: bool = False, weights: str = "microsoft/resnet-50"):
        backbone = ResNetModel.from_pretrained(weights).requires_grad_(not light)
        backbone.encoder.stages[-1].requires_grad_(True)
        super().__init__(_PooledClassifier(backbone, n_classes), 3, not light, not light)


def build_small_net(data: NoisyDataset, **params: Any) -> NeuralNetClassifier:
    """Build an MLP with one hidden layer, which is enough to memorize noise."""
    # Lq scales a sample's gradient by probability ** q, which starts at 0.04 with 100 classes.
    lr = 0.1 if params.get("criterion") is GeneralizedCrossEntropy else 0.01
    return models.build_mlp_net(data, **SGD | {"module__hidden": (256,), "lr": lr} | params)


def build_preact_net(data: NoisyDataset, **params: Any) -> NeuralNetClassifier:
    params = SGD | {"module__n_channels": data.X.shape[1], "lr": 0.1} | params
    return models.build_net(PreActResNet18, data, **params)


def build_cosine_preact_net(data: NoisyDataset, **params: Any) -> NeuralNetClassifier:
    """Build a PreAct ResNet-18 for few epochs of large batches: no dropout, a cosine schedule."""
    schedule = [("cosine", LRScheduler("CosineAnnealingLR", T_max=params["max_epochs"]))]
    params |= {"optimizer__nesterov": True, "optimizer__weight_decay": 5e-4, "lr": 0.2}
    return build_preact_net(data, module__dropout=0.0, callbacks=schedule, **params)


def build_resnet50_net(data: NoisyDataset, **params: Any) -> NeuralNetClassifier:
    """Build the ResNet-50, with loader workers that read the image files."""
    n_workers = torch.get_num_threads() - 1
    params |= {"iterator_train__num_workers": n_workers, "iterator_valid__num_workers": n_workers}
    return models.build_net(ResNet50, data, **SGD | {"lr": 0.01} | params)
