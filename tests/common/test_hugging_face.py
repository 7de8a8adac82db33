"""A transformer behind skorch's tokenizer, both built without a download."""

import numpy as np
import tokenizers
import torch
import transformers
from sklearn.pipeline import make_pipeline
from skorch.dataset import ValidSplit
from skorch.hf import HuggingfacePretrainedTokenizer

from tests.common.data import (
    y,
    y_true,
)
from tests.common.nets import (
    make_net,
)

VOCABULARY = ["[PAD]", "[UNK]", "the", "goal", "vote", "profit"]


def test_transformer_in_pipeline(make_classifier):
    vocabulary = tokenizers.models.WordLevel({w: i for i, w in enumerate(VOCABULARY)}, "[UNK]")
    words = tokenizers.Tokenizer(vocabulary)
    words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=words, pad_token="[PAD]")
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "vocab_size": len(VOCABULARY)}
    config = transformers.BertConfig(
        num_hidden_layers=1, num_attention_heads=1, num_labels=3, **sizes
    )
    bert = transformers.BertForSequenceClassification(config)
    net = make_net(bert, lr=0.01, max_epochs=5, train_split=ValidSplit(5))
    model = make_pipeline(
        HuggingfacePretrainedTokenizer(tokenizer, max_length=4), make_classifier(net)
    )

    texts = [VOCABULARY[3 + label] + " the" * (index % 3) for index, label in enumerate(y_true)]
    topics = np.array(["sport", "politics", "business"])
    assert model.fit(texts, topics[y]).score(texts, topics[y_true]) > 0.9
    assert bert.classifier.out_features == 3
