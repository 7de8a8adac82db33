"""torchvision's transforms as functions of a batch of 32 x 32 images with values in [0, 1]."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torchvision.transforms import v2

type Augmentation = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class ChunkedTransform:
    """Apply ``transform`` to ``n_chunks`` parts of a batch.

    A torchvision transform samples its parameters once a call, so without chunks all images of
    a batch would get the same crop.
    """

    transform: Augmentation
    n_chunks: int = 8

    def __call__(self, images: Tensor) -> Tensor:
        return torch.cat([self.transform(chunk) for chunk in images.chunk(self.n_chunks)])


_FLIP_AND_CROP = [v2.RandomHorizontalFlip(), v2.RandomCrop(32, padding=4, fill=0.5)]
WEAK_AUGMENTATION = ChunkedTransform(v2.Compose(_FLIP_AND_CROP))
#: Pads with the black background of Fashion-MNIST.
WEAK_FASHION_AUGMENTATION = ChunkedTransform(
    v2.Compose([v2.RandomHorizontalFlip(), v2.RandomCrop(32, padding=4)])
)
STRONG_AUGMENTATION = ChunkedTransform(
    v2.Compose([*_FLIP_AND_CROP, v2.TrivialAugmentWide(fill=0.5), v2.RandomErasing(value=0.5)])
)
