"""Small torch modules that return logits, and the unfitted skorch nets around them."""

from itertools import pairwise
from typing import Any

import torch
from skorch import NeuralNetClassifier
from skorch.callbacks import LRScheduler
from torch import Tensor, nn

from benchmarks.common.dataset import NoisyDataset

SGD = {"optimizer": torch.optim.SGD, "optimizer__momentum": 0.9}


class MLP(nn.Sequential):
    """A ReLU perceptron, or a linear model with ``hidden=()``."""

    def __init__(self, n_features: int, n_classes: int, hidden: tuple[int, ...] = (256, 256)):
        sizes = (n_features, *hidden)
        layers = [layer for pair in pairwise(sizes) for layer in (nn.Linear(*pair), nn.ReLU())]
        super().__init__(*layers, nn.Linear(sizes[-1], n_classes))


class BagOfWords(nn.Sequential):
    """A linear layer on the mean of word embeddings; id 0 is padding."""

    def __init__(self, vocabulary_size: int, n_classes: int, width: int = 32):
        embeddings = nn.EmbeddingBag(vocabulary_size, width, padding_idx=0)
        # The default unit variance exceeds what a few thousand Adam steps can change.
        nn.init.normal_(embeddings.weight, std=0.1)
        super().__init__(embeddings, nn.Linear(width, n_classes))


class CNN(nn.Module):
    """Blocks of convolution, pooling and BatchNorm, then one hidden layer."""

    def __init__(
        self, shape: tuple[int, ...], n_classes: int, channels: tuple[int, ...] = (16, 32, 64)
    ):
        super().__init__()
        layers: list[nn.Module] = []
        for n_in, n_out in pairwise((shape[0], *channels)):
            # Pooling first reduces the cost of BatchNorm and ReLU to a quarter.
            layers += [nn.Conv2d(n_in, n_out, 3, padding=1, bias=False), nn.MaxPool2d(2)]
            layers += [nn.BatchNorm2d(n_out), nn.ReLU()]
        height, width = (side >> len(channels) for side in shape[1:])
        self.blocks = nn.Sequential(*layers, nn.Flatten())
        self.head = MLP(channels[-1] * height * width, n_classes, (128,))

    def forward(self, images: Tensor) -> Tensor:
        return self.head(self.blocks(images.contiguous(memory_format=torch.channels_last)))


def build_net(module: Any, data: NoisyDataset, **params: Any) -> NeuralNetClassifier:
    """Wrap a module class that takes ``n_classes``; ``params`` override the defaults."""
    defaults = {
        "module__n_classes": data.n_classes,
        "criterion": nn.CrossEntropyLoss,
        "optimizer": torch.optim.Adam,
        "lr": 1e-3,
        "batch_size": 128,
        "max_epochs": 60,
        "iterator_train__shuffle": True,
        "train_split": None,
        "verbose": 0,
    }
    return NeuralNetClassifier(module, **defaults | params)


def build_mlp_net(data: NoisyDataset, **params: Any) -> NeuralNetClassifier:
    return build_net(MLP, data, module__n_features=data.X.shape[1], **params)


def build_bag_of_words_net(data: NoisyDataset, **params: Any) -> NeuralNetClassifier:
    vocabulary_size = int(max(data.X.max(), data.X_test.max())) + 1
    return build_net(BagOfWords, data, module__vocabulary_size=vocabulary_size, **params)


def build_cnn_net(data: NoisyDataset, max_epochs: int = 30, **params: Any) -> NeuralNetClassifier:
    """Build the CNN, trained by SGD with a cosine schedule from ``lr=0.1``."""
    schedule = [("cosine", LRScheduler("CosineAnnealingLR", T_max=max_epochs))]
    params = {**SGD, "optimizer__weight_decay": 5e-4, "lr": 0.1, "callbacks": schedule} | params
    return build_net(CNN, data, module__shape=data.X.shape[1:], max_epochs=max_epochs, **params)
