"""Image files that a CSV lists, decoded one batch at a time."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageOps
from skorch.helper import SliceDataset
from torch.utils.data import Dataset

from benchmarks.common import features
from benchmarks.common.checksums import declare_data_files
from benchmarks.common.csv_reader import read_csv
from benchmarks.common.dataset import DataError, NoisyDataset
from benchmarks.common.image_readers import CIFAR10N_FILES
from benchmarks.paper.pools import Pool, load_cifar10n


class ImageFiles(Dataset[tuple[np.ndarray]]):
    """The center crop of each file in ``names``, as uint8 of shape (3, size, size)."""

    def __init__(self, names: pd.Series, directory: Path, size: int):
        # Loader workers share an array, but would each copy a list of objects.
        self.paths, self.size = np.array([directory / str(name) for name in names], str), size
        for line, path in zip(names.index, self.paths, strict=True):
            if not Path(path).is_file():
                raise DataError(f"images.csv: line {line} names {path}, which is not a file.")

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> tuple[np.ndarray]:
        try:
            with Image.open(self.paths[index]) as image:
                square = ImageOps.fit(image.convert("RGB"), (self.size, self.size))
        except OSError as error:
            raise DataError(f"{self.paths[index]} cannot be read as an image: {error}") from error
        return (np.array(square).transpose(2, 0, 1),)


@declare_data_files("images.csv")
def load_image_list(directory: Path, size: int = 224) -> Pool:
    """Read ``directory/images.csv``. Test samples with ``validation=1`` are the validation set."""
    data = read_csv(path := directory / "images.csv")
    if missing := {"path", "validation"} - set(data.X):
        raise DataError(f"{path} has no column {min(missing)!r}.")
    is_validation = (data.X_test["validation"] == 1).to_numpy()
    if is_validation.all() or not is_validation.any() or (data.X["validation"] == 1).any():
        raise DataError(f"{path}: 'validation' must be 1 on some test rows, and on no other rows.")
    data = data.map_features(lambda X: SliceDataset(ImageFiles(X["path"], directory, size)))
    test_data = replace(data, X=data.X_test, y=data.y_test, y_clean=data.y_test)
    return Pool(data.select_test(~is_validation), validation=test_data.select_train(is_validation))


def write_image_list(data: NoisyDataset, directory: Path, n_validation: int) -> None:
    """Write PNG files and ``images.csv``; the first ``n_validation`` test samples validate."""
    (directory / "images").mkdir(parents=True, exist_ok=True)
    rows, names = [], np.array(data.classes)
    labels, noisy_labels = (names[np.r_[y, data.y_test]] for y in (data.y_clean, data.y))
    for index, image in enumerate([*data.X, *data.X_test]):
        Image.fromarray(image.transpose(1, 2, 0)).save(directory / (path := f"images/{index}.png"))
        is_validation = 0 <= index - len(data.y) < n_validation
        rows.append((path, "train" if index < len(data.y) else "test", int(is_validation)))
    table = pd.DataFrame(rows, columns=["path", "split", "validation"])
    table.assign(label=labels, noisy_label=noisy_labels).to_csv(
        directory / "images.csv", index=False
    )


@declare_data_files(*CIFAR10N_FILES)
def load_cifar10n_files(data_directory: Path) -> Pool:
    """Write the first CIFAR-10N images to the cache as files, and load them from their list."""
    data = load_cifar10n(data_directory).data.select_train(slice(1000)).select_test(slice(700))
    write_image_list(data, directory := features.CACHE_DIRECTORY / "cifar10n-files", 200)
    return load_image_list(directory, size=64)
