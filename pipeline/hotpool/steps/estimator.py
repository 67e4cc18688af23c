"""A scikit-learn classifier as the head: `logistic`, or a plug-in's."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from hotpool.plugins import EPOCH_SOLVERS, Plugin, external
from hotpool.settings import Settings
from hotpool.steps.base import Inputs, UnstoredFit
from hotpool.store.result import Arrays, Result

if TYPE_CHECKING:
    from torch import Tensor

    from hotpool.learning.samples import Samples


def is_estimator(settings: Settings) -> bool:
    return settings.head.solver not in EPOCH_SOLVERS


def head_plugins(settings: Settings) -> list[Plugin]:
    return external("head", settings.head.solver)


def estimator_identity(settings: Settings) -> dict[str, Any]:
    head = settings.head
    own = {"seed": settings.seed} if head_plugins(settings) else {"c": head.c}
    return own | {"balanced": head.balanced}


def fit_estimator(settings: Settings, train: "Samples[Tensor]", class_weights: "Tensor") -> Arrays:
    """The head's arrays, but for `classes`."""
    import torch

    from hotpool.learning.logistic import fit_logistic
    from hotpool.learning.plugin_head import PluginHead
    from hotpool.learning.progress import as_arrays
    from hotpool.learning.recall import training_recall

    head = settings.head
    if not head_plugins(settings):
        return as_arrays(fit_logistic(train, class_weights, head.c).state_dict())
    estimator = PluginHead(Plugin("head", head.solver), settings.seed, head.balanced)
    vectors = np.stack([train[index].numpy() for index in range(len(train))])
    arrays, is_whole = estimator.fit(vectors, train.labels.numpy())
    arrays["training_recall"] = training_recall(
        lambda places: torch.from_numpy(estimator.probabilities(vectors[places])),
        train.labels,
        len(class_weights),
    )
    return arrays if is_whole else {**arrays, UnstoredFit.MARK: np.array(True)}


def load_plugin_head(
    settings: Settings, fit: Result, read: Callable[[Inputs], "Tensor"]
) -> Callable[[Inputs], np.ndarray]:
    """What gives one video's probabilities."""
    from hotpool.learning.plugin_head import PluginHead

    head = settings.head
    estimator = PluginHead(Plugin("head", head.solver), settings.seed, head.balanced)
    if isinstance(fit, UnstoredFit):
        examples = fit.examples()
        vectors = np.stack([read(example.inputs).numpy() for example in examples])
        labels = fit["classes"].searchsorted([example.label for example in examples])
        estimator.fit_again(vectors, labels, fit)
    else:
        estimator.restore(fit)
    return lambda inputs: estimator.probabilities(read(inputs).numpy()[None])[0]
