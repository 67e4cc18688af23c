"""Whether a fitted head can be used, and whether it has learned its classes."""

from collections.abc import Callable

import numpy as np

from hotpool.datasets.catalog import first_few
from hotpool.errors import InputError
from hotpool.settings import Settings
from hotpool.store.result import Arrays, Result

# A head has not learned a class if it gets at most this share of its training videos right.
LOW_RECALL = 0.2
# On drawn features, a ridge head this far from the exact one loses a point or two of accuracy.
MOST_UNSOLVED = 0.15


def finite_head(fit_head: Callable[[], Arrays]) -> Arrays:
    """Call `fit_head`, and raise `InputError` if its algebra fails or its weights are not finite.

    A head of NaN would otherwise be stored, exported and used like any other.
    """
    from torch.linalg import LinAlgError

    cause = (
        "the head cannot be fitted, since the features of some training videos are too large. "
        "Look for a fill value or other units in them"
    )
    try:
        fit = fit_head()
    except LinAlgError as error:
        raise InputError(cause) from error
    if not all(np.isfinite(fit[name]).all() for name in fit if name.startswith("output.")):
        raise InputError(cause)
    return fit


def remedies(settings: Settings, of_solver: list[str]) -> str:
    """A sentence of what to try for a head that learned little."""
    tries = [*of_solver] if settings.head.balanced else ["head.balanced=true", *of_solver]
    if settings.source == "features":
        tries.append("features whose columns are standardised")
    *others, last = tries
    return f"Try {', '.join(others)} or {last}" if others else f"Try {last}"


def unsolved_ridge(fit: Result, remedy: str) -> list[str]:
    """A warning, if the ridge had not converged.

    Its poor scores would otherwise pass for overfitting, or for a fault of the features.
    """
    if fit.get("unsolved_share", 0) <= MOST_UNSOLVED:
        return []
    return [f"ridge had not converged by its last epoch, so the scores may be too low. {remedy}"]


def unlearned_classes(fit: Result, settings: Settings, of_solver: list[str]) -> list[str]:
    if "training_recall" not in fit or not any(is_low := fit["training_recall"] <= LOW_RECALL):
        return []
    names = first_few(map(repr, fit["classes"][is_low].tolist()))
    others = ", or those without it" if settings.task == "multilabel" else ""
    return [
        f"the head gets even its training videos of {names} mostly wrong{others}. "
        + remedies(settings, of_solver)
    ]


def overlooked_classes(fit: Result) -> list[str]:
    if "is_overlooked" not in fit or not any(fit["is_overlooked"]):
        return []
    names = first_few(map(repr, fit["classes"][fit["is_overlooked"]].tolist()))
    return [
        f"in cross-validation the head can tell {names} from the rest, but mostly predicts a "
        "larger class. Try head.solver=parts with head.balanced=true"
    ]
