"""
Text: a transformer on crowd labels
===================================

Crowd workers labeled these AG News articles by topic, and a fifth of their majority votes differ
from the original label. This example fine-tunes a pretrained transformer on 2,000 of them for three
epochs. It uses two layers and 32 tokens, so that one CPU core is enough.

Download ``dataset/samples10000valMed.csv`` from `NoisyAG-News
<https://github.com/hhf-hd/NoisyAG-News>`_. The example needs ``transformers``, which downloads the
model from Hugging Face.

.. code-block:: console

   $ python docs/examples/real_agnews_transformer.py DATA_DIRECTORY
"""

# %%
# ``label`` is the crowd's label. ``gt`` is the original one, and is used only for evaluation.

import argparse
from pathlib import Path

import pandas as pd
import torch
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from skorch import NeuralNetClassifier
from skorch.callbacks import Freezer, LRScheduler
from skorch.hf import HuggingfacePretrainedTokenizer
from torch import nn
from transformers import AutoModel

from sklearn_lgd import LGDClassifier, label_report

parser = argparse.ArgumentParser(description="Fine-tune a transformer on crowd labels.")
parser.add_argument("data_directory", type=Path, help="contains samples10000valMed.csv")
articles = pd.read_csv(parser.parse_args().data_directory / "samples10000valMed.csv")
train, test = train_test_split(articles, train_size=2000, test_size=2000, random_state=0)

# %%
# The tokenizer returns a dict, whose entries ``forward`` receives as keyword arguments.

MODEL_NAME = "sentence-transformers/all-MiniLM-L6-v2"


class TopicClassifier(nn.Module):
    def __init__(self):
        super().__init__()
        options = {"num_hidden_layers": 2, "add_pooling_layer": False}
        self.encoder = AutoModel.from_pretrained(MODEL_NAME, **options)
        self.head = nn.Linear(self.encoder.config.hidden_size, 4)

    def forward(self, input_ids, attention_mask):
        states = self.encoder(input_ids, attention_mask).last_hidden_state
        mask = attention_mask.unsqueeze(-1)
        return self.head((states * mask).sum(1) / mask.sum(1))


torch.manual_seed(0)
net = NeuralNetClassifier(
    TopicClassifier(),
    criterion=nn.CrossEntropyLoss,
    optimizer=torch.optim.AdamW,
    lr=2e-4,
    batch_size=32,
    max_epochs=3,
    iterator_train__shuffle=True,
    callbacks=[Freezer("encoder.embeddings.*"), LRScheduler("CosineAnnealingLR", T_max=3)],
    train_split=None,
    verbose=0,
)
model = make_pipeline(
    HuggingfacePretrainedTokenizer(MODEL_NAME, max_length=32), LGDClassifier(net, random_state=0)
)
model.fit(train["text"].tolist(), train["label"].to_numpy())
print(f"Test accuracy: {model.score(test['text'].tolist(), test['gt']):.1%}")

# %%
# Compare the labels of lowest quality with the original labels.

is_incorrect = train["label"] != train["gt"]
worst_indices = label_report(model, train["label"]).index[:100]
print(f"Incorrect labels: {is_incorrect.mean():.0%}; noise_rate_: {model[-1].noise_rate_:.0%}")
print(f"Incorrect among the 100 of lowest quality: {is_incorrect[worst_indices].mean():.0%}")

# %%
# :doc:`/deep` compares such a fit with plain training and cleanlab.
