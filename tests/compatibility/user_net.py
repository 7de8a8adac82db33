"""A user's module, net and augmentation. Stored pickles name this module, so it cannot move."""

import torch
from skorch import NeuralNetClassifier
from torch import nn


class UserModule(nn.Module):
    def __init__(self, hidden_size=6):
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(4, hidden_size), nn.BatchNorm1d(hidden_size), nn.Linear(hidden_size, 3)
        )

    def forward(self, X):
        return self.layers(X).softmax(dim=1)


class UserNet(NeuralNetClassifier):
    def get_loss(self, y_pred, y_true, X=None, training=False):
        return 2 * super().get_loss(y_pred, y_true, X=X, training=training)


def add_input_noise(X):
    return X + 0.05 * torch.randn_like(X)
