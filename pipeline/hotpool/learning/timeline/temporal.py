"""From a recording's scores to probabilities: logistic regression on the scores round each step."""

import numpy as np
from scipy.ndimage import maximum_filter1d
from scipy.special import expit

from hotpool.learning.timeline import ridge
from hotpool.learning.timeline.context import moving_mean
from hotpool.learning.timeline.likeness import mean_of_alike

# In time steps on either side: the scores read one by one, their peaks, and their mean.
NEAR_STEPS, PEAK_STEPS, MEAN_STEPS = 3, (2, 5), 12
C = 3.0
# In place of `C`, for how far a behaviour's weights may stray from those that suit all.
STRAYING_C = 0.1


def surroundings(scores: np.ndarray, behaviour: int, alike: np.ndarray | None) -> np.ndarray:
    """(steps, F) from one recording's (steps, behaviours), and its `likeness.weights` if any.

    The highest score of the other behaviours is among them, so the fit learns how far they
    exclude this one.
    """
    own = scores[:, behaviour]
    near = np.arange(len(own))[:, None] + np.arange(-NEAR_STEPS, NEAR_STEPS + 1)
    peaks = [maximum_filter1d(own, 2 * radius + 1) for radius in PEAK_STEPS]
    rival = np.delete(scores, behaviour, 1).max(1, initial=0)
    mean = moving_mean(own[:, None], MEAN_STEPS)
    by_likeness = [] if alike is None else [mean_of_alike(one, alike) for one in (own, rival)]
    return np.column_stack([own[near.clip(0, len(own) - 1)], *peaks, mean, rival, *by_likeness])


def probabilities(
    scores: np.ndarray, behaviour: int, alike: np.ndarray | None, weights: np.ndarray
) -> np.ndarray:
    return np.asarray(expit(ridge.apply(weights, surroundings(scores, behaviour, alike))))


def fit_logistic(rows: np.ndarray, shares: np.ndarray, c: float = C) -> np.ndarray:
    """The bias and the weights. A step that a bout partly covers counts that much as a positive."""
    from hotpool.learning.logistic import logistic

    is_positive, is_negative = shares > 0, shares < 1
    if not (is_positive.any() and is_negative.any()):
        odds = (is_positive.sum() + 1) / (is_negative.sum() + 1)
        return np.append(np.log(odds), np.zeros(rows.shape[1]))
    labels = np.repeat([True, False], [is_positive.sum(), is_negative.sum()])
    weights = np.concatenate([shares[is_positive], 1 - shares[is_negative]])
    both = np.concatenate([rows[is_positive], rows[is_negative]])
    fitted = logistic(c).fit(both, labels, weights)
    return np.append(fitted.intercept_, fitted.coef_)


def fit_near(rows: np.ndarray, shares: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """As `fit_logistic`, but the penalty draws the weights towards `usual` and not towards 0.

    scikit-learn has no such penalty. The bias is free, since behaviours are not equally common.
    """
    from scipy.optimize import minimize

    rows = rows.astype(np.float64)

    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits, strayed = ridge.apply(weights, rows), (weights - usual)[1:]
        errors = expit(logits) - shares
        loss = (np.logaddexp(0, logits) - shares * logits).sum()
        gradient = np.append(errors.sum(), errors @ rows + strayed / STRAYING_C)
        return float(loss + strayed @ strayed / (2 * STRAYING_C)), gradient

    return np.asarray(minimize(loss_and_gradient, usual, jac=True, method="L-BFGS-B").x)
