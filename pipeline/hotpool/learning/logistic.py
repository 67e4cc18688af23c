"""scikit-learn's logistic regression as a head: the usual baseline."""

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor

from hotpool.learning.head import Head
from hotpool.learning.progress import restore
from hotpool.learning.samples import Samples

MOST_ITERATIONS = 2000


def logistic(c: float = 1.0) -> LogisticRegression:
    """The smaller `c`, the stronger the penalty. scikit-learn 1.10 takes its inverse, `alpha`."""
    model = LogisticRegression(max_iter=MOST_ITERATIONS)
    return model.set_params(**{"alpha": 1 / c} if hasattr(model, "alpha") else {"C": c})


def fit_logistic(train: Samples[Tensor], class_weights: Tensor, c: float) -> Head:
    """The fit as a linear `Head`, which classifies without scikit-learn."""
    vectors = torch.stack([train[index] for index in range(len(train))])
    fit = _each_class_alone if train.labels.ndim == 2 else _one_of_the_classes
    weight, bias = fit(vectors.numpy(), train.labels.numpy(), class_weights.cpu().numpy(), c)
    head = Head(vectors.shape[1], len(class_weights))
    return restore(head, {"output.weight": weight, "output.bias": bias})


def _one_of_the_classes(
    vectors: np.ndarray, labels: np.ndarray, class_weights: np.ndarray, c: float
) -> tuple[np.ndarray, np.ndarray]:
    fitted = logistic(c).fit(vectors, labels, class_weights[labels])
    if len(class_weights) == 2:
        # For two classes scikit-learn gives one row: the second's logit less the first's.
        return fitted.coef_ * [[-0.5], [0.5]], fitted.intercept_ * [-0.5, 0.5]
    return fitted.coef_, fitted.intercept_


def _each_class_alone(
    vectors: np.ndarray, labels: np.ndarray, class_weights: np.ndarray, c: float
) -> tuple[np.ndarray, np.ndarray]:
    """`labels` are (N, C) of 0 and 1, and a class's weight is that of its positives."""
    weight = np.zeros((len(class_weights), vectors.shape[1]))
    # scikit-learn refuses a class that every video has. It keeps these odds, of N + 1 to 1.
    bias = np.full(len(class_weights), np.log(len(labels) + 1))
    for n, present in enumerate(labels.T > 0):
        if not present.all():
            weights = np.where(present, class_weights[n], 1)
            fitted = logistic(c).fit(vectors, present, weights)
            weight[n], bias[n] = fitted.coef_[0], fitted.intercept_[0]
    return weight, bias
