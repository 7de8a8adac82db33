"""Feature extraction from data files, with a disk cache."""

import inspect
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from sklearn.compose import make_column_transformer
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks.common.csv_reader import read_csv
from benchmarks.common.dataset import NoisyDataset
from benchmarks.common.image_readers import read_fashion_mnist
from benchmarks.common.pretrained import embed_images, embed_sentences

CACHE_DIRECTORY = Path(__file__).parents[2] / ".cache" / "benchmarks"
TEXT_DIMENSIONS, MAX_CATEGORIES = 256, 100
PADDING_ID, UNKNOWN_ID = 0, 1


def load_cached(extract: Callable[..., NoisyDataset], path: Path, *args: Any) -> NoisyDataset:
    """Memoize ``extract(path, *args)`` on disk, until the file or ``extract`` is edited."""
    status = path.stat()
    file_version = (status.st_size, status.st_mtime_ns) if path.is_file() else None
    call = joblib.Memory(CACHE_DIRECTORY, verbose=0).cache(_call_extractor)
    return call((file_version, inspect.getsource(extract)), extract, path.resolve(), *args)


def _call_extractor(cache_key: Any, extract: Callable[..., NoisyDataset], *args: Any) -> Any:
    return extract(*args)


def standardize_columns(data: NoisyDataset) -> NoisyDataset:
    return data.transform_features(StandardScaler())


def standardize_channels(data: NoisyDataset) -> NoisyDataset:
    """Scale each channel by its mean and standard deviation over the training images."""
    options: Any = {"axis": (0, 2, 3), "keepdims": True, "dtype": np.float64}
    mean, std = (np.float32(moment(data.X, **options)) for moment in (np.mean, np.std))
    return data.map_features(lambda X: (X.astype(np.float32) - mean) / std)


def extract_dense_features(path: Path) -> NoisyDataset:
    """Impute a CSV's numbers, one-hot encode its strings, and reduce ``text`` by TF-IDF and SVD."""
    data = read_csv(path)
    numeric = list(data.X.select_dtypes("number"))
    categorical = [name for name in data.X if name not in (*numeric, "text")]
    one_hot = OneHotEncoder(handle_unknown="ignore", max_categories=MAX_CATEGORIES)
    steps: list[Any] = [(SimpleImputer(strategy="median"), numeric), (one_hot, categorical)]
    if "text" in data.X:
        tfidf = TfidfVectorizer(sublinear_tf=True, min_df=2)
        n_components = min(TEXT_DIMENSIONS, *tfidf.fit_transform(data.X["text"]).shape)
        steps.append((make_pipeline(tfidf, TruncatedSVD(n_components, random_state=0)), "text"))
    return data.transform_features(make_column_transformer(*steps, sparse_threshold=0))


def extract_tfidf(path: Path, n_words: int) -> NoisyDataset:
    """Encode a CSV's ``text`` as sparse TF-IDF of the ``n_words`` most frequent words."""
    tfidf = TfidfVectorizer(sublinear_tf=True, max_features=n_words, stop_words="english")
    transformer = make_column_transformer((tfidf, "text"), sparse_threshold=1)
    return read_csv(path).transform_features(transformer)


def extract_token_ids(path: Path, vocabulary_size: int, length: int) -> NoisyDataset:
    """Encode a CSV's ``text`` as sequences of token ids, padded or truncated to ``length``."""
    data, tokenize = read_csv(path), TfidfVectorizer(stop_words="english").build_analyzer()
    counts = Counter(word for text in data.X["text"] for word in tokenize(text))
    frequent = counts.most_common(vocabulary_size - UNKNOWN_ID - 1)
    vocabulary = {word: index for index, (word, _) in enumerate(frequent, start=UNKNOWN_ID + 1)}

    def encode_text(text: str) -> list[int]:
        token_ids = [vocabulary.get(word, UNKNOWN_ID) for word in tokenize(text)]
        return (token_ids + [PADDING_ID] * length)[:length]

    return data.map_features(lambda X: np.array([encode_text(text) for text in X["text"]]))


def extract_sentence_embeddings(path: Path) -> NoisyDataset:
    return read_csv(path).map_features(lambda X: embed_sentences(X["text"]))


def extract_pooled_fashion(data_directory: Path) -> NoisyDataset:
    """Average-pool Fashion-MNIST to 14 x 14 pixels, and flatten it."""
    return read_fashion_mnist(data_directory).map_features(
        lambda X: X.reshape(-1, 14, 2, 14, 2).mean(axis=(2, 4), dtype=np.float32).reshape(-1, 196)
    )


def extract_resnet_features(data_directory: Path, read_images: Any, n_train: int) -> NoisyDataset:
    """Embed the first ``n_train`` training and 3,000 test images with ResNet-18, at 64 pixels."""
    data = read_images(data_directory).select_train(slice(n_train)).select_test(slice(3000))
    return data.map_features(lambda X: embed_images(X, size=64))
