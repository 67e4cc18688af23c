"""Tensor pooling as a step of a scikit-learn pipeline."""

from collections.abc import Collection, Iterable
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted
from torch.nn.functional import normalize as to_unit_length

from hotpool.pooling.layer import TensorPool
from hotpool.pooling.sketch import CountSketch


class PoolingTransformer(TransformerMixin, BaseEstimator):
    """Turns each sequence of vectors into one descriptor.

    X is a list of (N_i, d) arrays, or one (samples, N, d) array. Fitting learns only d. The
    result is float64 if the first sequence is, and else float32.

    Args:
        order, operator, strength, center, normalize: as for `hotpool.pool`.
        power: element-wise power normalisation of the descriptor; 1 leaves it as it is.
        sketch_size: if given, count-sketch each vector to this size first.
        unit_length: scale each vector to length 1, after any sketch.
        random_state: the seed of the sketch, or a `RandomState` to draw that from.
    """

    def __init__(
        self,
        order: int = 2,
        operator: str = "sigme",
        strength: float | None = None,
        *,
        center: bool = False,
        normalize: str = "sum",
        power: float = 1.0,
        sketch_size: int | None = None,
        unit_length: bool = False,
        random_state: int | np.random.RandomState = 0,
    ) -> None:
        self.order = order
        self.operator = operator
        self.strength = strength
        self.center = center
        self.normalize = normalize
        self.power = power
        self.sketch_size = sketch_size
        self.unit_length = unit_length
        self.random_state = random_state

    def fit(self, X: Iterable[Any], y: Any = None) -> Self:
        size = _checked(X)[0].shape[1]
        self.pool_ = TensorPool(
            self.order,
            self.operator,
            self.strength,
            center=self.center,
            normalize=self.normalize,
            power=self.power,
        )
        self.sketch_ = None
        if self.sketch_size is not None:
            seed = self.random_state
            if isinstance(seed, np.random.RandomState):
                seed = seed.randint(2**31)
            self.sketch_ = CountSketch(size, self.sketch_size, seed)
        self.descriptor_size_ = self.pool_.output_size(self.sketch_size or size)
        self.n_features_in_ = size
        return self

    def fit_transform(self, X: Iterable[Any], y: Any = None) -> np.ndarray:
        # An iterator can be read only once. A pandas column must stay one, to keep its index.
        sequences = X if isinstance(X, Collection) else list(X)
        return self.fit(sequences).transform(sequences)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self, "n_features_in_")
        return np.array([f"pooled{n}" for n in range(self.descriptor_size_)], dtype=object)

    def transform(self, X: Iterable[Any]) -> np.ndarray:
        check_is_fitted(self, "n_features_in_")
        sequences = _checked(X, self.n_features_in_)
        dtype = np.float64 if sequences[0].dtype == np.float64 else np.float32
        descriptors = np.empty((len(sequences), self.descriptor_size_), dtype)
        for index, sequence in enumerate(sequences):
            vectors = torch.from_numpy(sequence.astype(dtype, order="C"))
            if self.sketch_ is not None:
                vectors = self.sketch_(vectors)
            if self.unit_length:
                vectors = to_unit_length(vectors, dim=-1, eps=torch.finfo(vectors.dtype).tiny)
            descriptors[index] = self.pool_(vectors).numpy()
        return descriptors

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        return tags


def _checked(samples: Iterable[Any], size: int | None = None) -> list[np.ndarray]:
    """The sequences as arrays of one width: `size`, or else that of the first."""
    sequences = [np.asanyarray(sample) for sample in samples]
    if not sequences:
        raise ValueError("X holds no sequence")
    for index, sequence in enumerate(sequences):
        if sequence.ndim != 2 or sequence.size == 0:
            raise ValueError(
                f"X[{index}] has shape {sequence.shape}, but X must be a list of (N, d) arrays "
                "with N, d ≥ 1, or one (samples, N, d) array"
            )
        if np.ma.is_masked(sequence):
            raise ValueError(f"X[{index}] is a masked array. List each sequence's own rows instead")
        size = size or sequence.shape[1]
        if sequence.shape[1] != size:
            raise ValueError(f"X[{index}] has shape {sequence.shape}, expected (N, {size})")
        if sequence.dtype.kind not in "biuf" or not np.isfinite(sequence).all():
            raise ValueError(f"X[{index}] must hold only finite real numbers")
    return list(map(np.asarray, sequences))
