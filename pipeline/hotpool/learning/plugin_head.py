"""A plug-in's scikit-learn classifier, stored as plain arrays or else fitted again."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.base import is_classifier
from sklearn.utils.class_weight import compute_sample_weight

from hotpool.errors import InputError
from hotpool.plugin_state import for_one_fit
from hotpool.plugins import Plugin

# The answers for this many training videos show whether two classifiers are the same.
CHECKED_VIDEOS = 16
TOLERANCE = 1e-3
ARRAY = "attribute."


class PluginHead:
    """Labels are class numbers from 0, and every class occurs in training."""

    def __init__(self, plugin: Plugin, seed: int, balanced: bool) -> None:
        self._plugin, self._seed, self._balanced = plugin, seed, balanced
        self._estimator = self._unfitted()
        self._classes = 0

    def fit(self, vectors: np.ndarray, labels: np.ndarray) -> tuple[dict[str, np.ndarray], bool]:
        """The arrays to store, and whether `restore` can do with them. If not, `fit_again` can."""
        before = dict(vars(self._estimator))
        self._fit(vectors, labels)
        checked = _checked(vectors)
        answers = {"answers": self.probabilities(checked)}
        self._check_alone(checked, answers["answers"])
        learned = {
            name: value
            for name, value in vars(self._estimator).items()
            if name not in before or value is not before[name]
        }
        if (state := _as_arrays(learned)) is not None:
            restored = PluginHead(self._plugin, self._seed, self._balanced)
            restored.restore(answers | state)
            try:
                if _agree(restored.probabilities(checked), answers["answers"]):
                    return answers | state, True
            except InputError:
                pass  # It learned inside an object that it had from the start.
        return answers, False

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        self._classes = arrays["answers"].shape[1]
        learned = json.loads(str(arrays["attributes"]))
        # JSON has no tuples, and only tuples were stored as lists.
        learned = {name: tuple(v) if isinstance(v, list) else v for name, v in learned.items()}
        for name in arrays:
            if name.startswith(ARRAY):
                learned[name.removeprefix(ARRAY)] = np.array(arrays[name])[()]
        vars(self._estimator).update(learned)

    def fit_again(
        self, vectors: np.ndarray, labels: np.ndarray, arrays: Mapping[str, np.ndarray]
    ) -> None:
        self._fit(vectors, labels)
        if not _agree(self.probabilities(_checked(vectors)), arrays["answers"]):
            raise self._plugin.fault(
                "gave other probabilities when it was fitted again on the same videos. Its random"
                " numbers must come from a `random_state` parameter"
            )

    def probabilities(self, vectors: np.ndarray) -> np.ndarray:
        """(videos, classes). Without `predict_proba`, the softmax of its decision values."""
        estimator, expected = self._estimator, (len(vectors), self._classes)
        # Some classifiers scale their input in place.
        vectors = vectors.copy()
        with self._plugin.blamed("to predict"):
            if hasattr(estimator, "predict_proba"):
                found = np.asarray(estimator.predict_proba(vectors), np.float32)
            elif hasattr(estimator, "decision_function"):
                scores = np.asarray(estimator.decision_function(vectors), np.float32)
                # For two classes it is one number: the second's score less the first's.
                found = softmax(np.outer(scores, [0, 1]) if scores.ndim == 1 else scores, axis=1)
            else:
                found = np.eye(self._classes)[estimator.predict(vectors)]
        if found.shape != expected:
            raise self._plugin.fault(
                f"must give probabilities of shape {expected}, and gave {found.shape}"
            )
        if not np.isfinite(found).all():
            raise self._plugin.fault("gave NaN or infinity for a probability")
        if (found < 0).any() or not np.allclose(found.sum(1), 1, atol=TOLERANCE):
            raise self._plugin.fault("gave probabilities that are negative or do not sum to 1")
        return found.astype(np.float32)

    def _check_alone(self, vectors: np.ndarray, together: np.ndarray) -> None:
        """Refuse a classifier that answers differently for videos given one at a time, as in a run.

        One video may differ, since rounding may tip it over a tree's threshold.
        """
        alone = (self.probabilities(vector[None])[0] for vector in vectors)
        if sum(not _agree(*pair) for pair in zip(alone, together, strict=True)) > 1:
            raise self._plugin.fault(
                "gave other probabilities for the same videos when they came again, one at a time."
                " Learn any scaling in `fit`, and call `.eval()` on its network"
            )

    def _unfitted(self) -> Any:
        make = self._plugin.load()
        with self._plugin.starting(), self._plugin.blamed("to make its classifier"):
            # The plug-in may give the same object at every call.
            estimator = for_one_fit(make())
            if not (hasattr(estimator, "get_params") and is_classifier(estimator)):
                raise self._plugin.fault(
                    f"must give a scikit-learn classifier, and gave {type(estimator).__name__}"
                )
            changes: dict[str, object] = {}
            for name, value in estimator.get_params().items():
                own_name = name.rpartition("__")[2]
                if own_name == "random_state" and value is None:
                    changes[name] = self._seed % 2**32
                # An SVM learns the same either way, but "ovo" scores pairs of classes. Three
                # classes make three pairs, which would pass for the classes' own scores.
                if own_name == "decision_function_shape":
                    changes[name] = "ovr"
            estimator.set_params(**changes)
        return estimator

    def _fit(self, vectors: np.ndarray, labels: np.ndarray) -> None:
        self._classes = int(labels.max()) + 1
        weights = compute_sample_weight("balanced", labels)
        when = "to fit" + " with the sample weights of head.balanced" * self._balanced
        options = {"sample_weight": weights} if self._balanced else {}
        shared = _shared_sizes(self._estimator)
        # For a classifier that has no `random_state`, and draws from NumPy's own generator.
        kept = np.random.get_state()
        np.random.seed(self._seed % 2**32)
        try:
            with self._plugin.starting(), self._plugin.blamed(when):
                # Copies, since some classifiers scale their input in place.
                self._estimator.fit(vectors.copy(), labels.copy(), **options)
                order = np.asarray(getattr(self._estimator, "classes_", ())).tolist()
        finally:
            np.random.set_state(kept)
        sizes = _shared_sizes(self._estimator)
        if grown := [name for name in shared if sizes.get(name, 0) > shared[name]]:
            raise self._plugin.fault(
                f"adds to {grown[0]} when it is fitted, so a fold would remember videos that it"
                " then tests. Make that attribute anew in `fit`"
            )
        if order != sorted(order):
            raise self._plugin.fault(
                "must have its `classes_` and its columns in the order of `np.unique(y)`, and has"
                f" {order}"
            )


def _shared_sizes(estimator: Any) -> dict[str, int]:
    """The length of each list, dict or set that is a class attribute of the estimator or a part."""
    parts = (part for part in estimator.get_params().values() if hasattr(part, "fit"))
    return {
        f"{owner.__name__}.{name}": len(value)
        for part in (estimator, *parts)
        for owner in type(part).__mro__
        for name, value in vars(owner).items()
        if isinstance(value, list | dict | set) and not name.startswith("__")
    }


def _checked(vectors: np.ndarray) -> np.ndarray:
    """The vectors on which two classifiers are compared: blends of pairs of training videos.

    The videos themselves would not do, since many classifiers are sure of those.
    """
    chosen = vectors[:: -(-len(vectors) // CHECKED_VIDEOS)]
    return 0.6 * chosen + 0.4 * np.roll(chosen, 1, axis=0)


def _agree(first: np.ndarray, second: np.ndarray) -> bool:
    return first.shape == second.shape and np.allclose(first, second, atol=TOLERANCE)


def _as_arrays(learned: dict[str, Any]) -> dict[str, np.ndarray] | None:
    """None unless every attribute is an array of numbers, or a plain value."""

    def is_plain(value: Any) -> bool:
        return value is None or type(value) in (bool, int, float, str)

    arrays, others = {}, {}
    for name, value in learned.items():
        if (type(value) is np.ndarray or isinstance(value, np.generic)) and (
            value.dtype.kind in "biuf"
        ):
            arrays[ARRAY + name] = np.asarray(value)
        elif is_plain(value) or (type(value) is tuple and all(map(is_plain, value))):
            others[name] = value
        else:
            return None
    return arrays | {"attributes": np.array(json.dumps(others))}
