"""Small modules, nets and callbacks."""

import torch
from skorch import NeuralNetClassifier
from skorch.callbacks import Callback
from torch import nn


class Dense(nn.Module):
    """A perceptron whose logits pass through ``output_transform``."""

    def __init__(self, n_in=4, n_out=3, output_transform=None, hidden_layer=nn.Identity):
        super().__init__()
        self.body = nn.Linear(n_in, 16)
        self.hidden_layer = hidden_layer(16)
        self.head = nn.Linear(16, n_out)
        self.output_transform = output_transform

    def forward(self, X):
        logits = self.head(self.hidden_layer(self.body(X.flatten(1))).tanh())
        return self.output_transform(logits) if self.output_transform else logits


class EmbeddingModule(Dense):
    """Sums the embeddings of each sample's ids."""

    def __init__(self, use_bag=False):
        super().__init__()
        self.embedding = (nn.EmbeddingBag if use_bag else nn.Embedding)(8, 4)

    def forward(self, X):
        vectors = self.embedding(X)
        return super().forward(vectors.sum(1) if vectors.ndim == 3 else vectors)


def softmax(logits):
    return logits.softmax(1)


def make_net(module=Dense, net_class=NeuralNetClassifier, **params):
    """Return a net that converges on the common data set in three epochs."""
    defaults = {
        "criterion": nn.CrossEntropyLoss,
        "optimizer": torch.optim.Adam,
        "lr": 0.05,
        "max_epochs": 3,
        "batch_size": 16,
        "train_split": None,
        "verbose": 0,
    }
    return net_class(module, **defaults | params)


class EventCallback(Callback):
    """Calls ``action(net, **kwargs)`` at one event. Cloning does not copy functions."""

    def __init__(self, event, action):
        self.event, self.action = event, action

    def initialize(self):
        setattr(self, f"on_{self.event}", self.action)
        return self


def flatten_weights(net):
    return torch.cat([tensor.flatten().double() for tensor in net.module_.state_dict().values()])
