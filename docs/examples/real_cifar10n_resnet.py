"""
Images: a ResNet on crowd labels
================================

In CIFAR-10N's worst label set, 40% of the labels are incorrect. This example fine-tunes the last
stage of a pretrained ResNet-18 on 2,000 of the images for three epochs, with augmentation and a
cosine schedule. The images are resized to only 64 pixels, so that one CPU core is enough.

The data directory needs ``cifar-10-batches-bin``, the binary version of `CIFAR-10
<https://www.cs.toronto.edu/~kriz/cifar.html>`_ (Krizhevsky, 2009), and ``CIFAR-10_human.pt`` from
`CIFAR-10N <https://github.com/UCSC-REAL/cifar-10-100n>`_ (Wei et al., ICLR 2022; CC BY-NC 4.0).
The example needs ``torchvision``, and ``transformers``, which downloads the model from Hugging
Face.

.. code-block:: console

   $ python docs/examples/real_cifar10n_resnet.py DATA_DIRECTORY
"""

# %%
# The images are memory-mapped. The clean labels are used only for evaluation.

# sphinx_gallery_thumbnail_path = "images/cifar10n-suspects.png"
import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import torch
from skorch import NeuralNetClassifier
from skorch.callbacks import LRScheduler
from torch import nn
from torch.nn import functional as F
from torchvision.transforms import v2
from transformers import AutoModel

from sklearn_lgd import LGDClassifier

parser = argparse.ArgumentParser(description="Fine-tune a ResNet-18 on CIFAR-10N.")
parser.add_argument("data_directory", type=Path, help="contains the images and the labels")
data_directory = parser.parse_args().data_directory
SAMPLE_COUNT = 2000

image_directory = data_directory / "cifar-10-batches-bin"
class_names = (image_directory / "batches.meta.txt").read_text(encoding="utf-8").split()
record_dtype = np.dtype([("label", np.uint8), ("image", np.uint8, (3, 32, 32))])
train = np.memmap(image_directory / "data_batch_1.bin", record_dtype, "r")[:SAMPLE_COUNT]
test = np.memmap(image_directory / "test_batch.bin", record_dtype, "r")[:SAMPLE_COUNT]

# The label file is a pickle, so allow only NumPy arrays.
reconstruct = np.empty(0).__reduce__()[0]
allowed = [reconstruct, (reconstruct, "numpy.core.multiarray._reconstruct"), np.ndarray, np.dtype]
with torch.serialization.safe_globals([*allowed, np.dtypes.Int64DType, np.dtypes.Int32DType]):
    label_sets = torch.load(data_directory / "CIFAR-10_human.pt", weights_only=True)
y = label_sets["worse_label"][:SAMPLE_COUNT]

# %%
# The classifier applies ``augmentation`` to training batches only, so it scores the labels on the
# original images. Each call of a torchvision transform samples one crop, hence the chunks.

transform = v2.Compose([v2.RandomHorizontalFlip(), v2.RandomCrop(32, 2, padding_mode="reflect")])


def augment_batch(images):
    return torch.cat([transform(chunk) for chunk in images.chunk(8)])


class ResNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = AutoModel.from_pretrained("microsoft/resnet-18").requires_grad_(False)
        self.body.encoder.stages[-1].requires_grad_(True)
        self.head = nn.Linear(512, 10)

    def forward(self, images):
        images = F.interpolate((images / 255 - 0.45) / 0.225, 64, mode="bilinear")
        return self.head(self.body(images).pooler_output.flatten(1))


torch.manual_seed(0)
net = NeuralNetClassifier(
    ResNet(),
    criterion=nn.CrossEntropyLoss,
    optimizer=torch.optim.AdamW,
    lr=3e-4,
    batch_size=32,
    max_epochs=3,
    iterator_train__shuffle=True,
    callbacks=[LRScheduler("CosineAnnealingLR", T_max=3)],
    train_split=None,
    verbose=0,
)
model = LGDClassifier(net, augmentation=augment_batch, random_state=0).fit(train["image"], y)

is_incorrect, issue_indices = y != train["label"], model.label_issue_indices_
print(f"Test accuracy: {model.score(test['image'], test['label']):.1%}")
print(f"Incorrect labels: {is_incorrect.mean():.0%}; noise_rate_: {model.noise_rate_:.0%}")
print(f"Incorrect among {len(issue_indices)} issues: {is_incorrect[issue_indices].mean():.0%}")

# %%
# Save the images of lowest label quality, each with its given and its suggested label.

figure, axes = plt.subplots(3, 8, figsize=(9, 4.8), layout="constrained")
for ax, index in zip(axes.flat, issue_indices, strict=False):
    given, suggested = class_names[y[index]], class_names[model.suggested_labels_[index]]
    ax.imshow(train["image"][index].transpose(1, 2, 0))
    ax.set_title(f"{given}\n→ {suggested}", fontsize=10)
    ax.set_axis_off()
figure.savefig("cifar10n-suspects.png")

# %%
# .. image:: /images/cifar10n-suspects.png
#    :alt: The 24 images of lowest label quality, each with its given and its suggested label.
#
# Most of these given labels are incorrect. So small a run has a test accuracy of only 54%, so many
# suggested labels are incorrect too.
# :doc:`/deep` compares such a fit with plain training and cleanlab.
