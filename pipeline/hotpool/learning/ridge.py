"""A linear head by ridge regression on class indicators or values, with calibrated outputs.

The solver is dual coordinate ascent (Shalev-Shwartz and Zhang, 2013), exact within each batch.
It needs no learning rate, and the epochs that it needs do not grow with the number of videos.
They do grow as the penalty falls, where the videos are more than the features can tell apart.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from hotpool.learning.head import Head
from hotpool.learning.losses import CROSS_ENTROPY, HeldOut, Loss
from hotpool.learning.samples import Samples

# Ridge scores are not logits, and are too sure on the training videos to say by how much. So
# this many more models are fitted alongside, each without one part of the videos to predict.
PARTS = 3
# A class with fewer videos than this says too little about whether the head overlooks it.
FEWEST_OF_A_CLASS = 4
# A class counts as overlooked only if a random order has less than this chance of ranking as many
# of its videos first as the head does.
MOST_CHANCE = 0.002


class Ridge:
    """Minimises Σ w ‖Wx + b − y‖² + `penalty` ‖W‖². Videos of one of `groups` stay in one part."""

    # It calibrates on scores from before each step, so the first epoch's outputs are too flat.
    warm_up_epochs = 1

    def __init__(
        self,
        train: Samples[Tensor],
        groups: Sequence[str | None],
        class_weights: Tensor,
        penalty: float,
        batch_size: int,
        loss: Loss = CROSS_ENTROPY,
    ) -> None:
        size, classes, device = len(train[0]), len(class_weights), class_weights.device
        self._head = Head(size, classes).to(device).requires_grad_(False)
        self.model: nn.Module = self._head
        self.train = train
        self.class_weights = class_weights
        self.loss = loss
        self._penalty = penalty
        self._batch_size = batch_size
        self._labels = train.labels.to(device)
        self._parts = _deal_parts(train.labels.tolist(), groups).to(device)
        # The last model has no part of its own to leave out, and becomes the head.
        self._models = torch.arange(PARTS + 1, device=device)[:, None]
        self._weights = torch.zeros(PARTS + 1, classes, size, device=device)
        self._duals = torch.zeros(PARTS + 1, len(train), classes, device=device)
        self._held_out: HeldOut = []
        # Over the last epoch: the head's duality gap, and the sum of squares that it explains.
        self._gap, self._explained = class_weights.new_zeros(2)

        # Centring both sides takes the place of an intercept.
        shares = loss.video_weights(self._labels, class_weights) / len(train)
        self._priors = loss.mean_columns(self._labels, class_weights)
        self._centre = class_weights.new_zeros(size)
        for batch, indices in train.batches(batch_size):
            self._centre += shares[indices] @ torch.stack(batch).to(device)

    def learn(self, epoch: int) -> list[float]:
        device, held_out, fitted = self._centre.device, [], []
        self._gap, self._explained = self._centre.new_zeros(2)
        for batch, indices in self.train.batches(self._batch_size, shuffle=True):
            indices = indices.to(device)
            labels = self._labels[indices]
            scores = self._step(torch.stack(batch).to(device), indices)
            held_out.append((scores[self._parts[indices], torch.arange(len(indices))], labels))
            fitted.append((scores[-1].clone(), labels))

        self._held_out, weight = held_out, self._weights[-1]
        shrinkage = (self._weights[:-1].mean(0) * weight).sum(1) / weight.square().sum(1)
        shrinkage = shrinkage.nan_to_num(1).clamp(0.5, 1)
        factors, shifts = self.loss.calibrate(held_out, self.class_weights, shrinkage)
        self._head.output.weight.copy_(factors[:, None] * weight)
        self._head.output.bias.copy_(factors * (self._priors - weight @ self._centre) + shifts)
        totals = factors.new_zeros(len(self.loss.figures) + 1)
        for scores, labels in fitted:
            totals += self.loss.tally(factors * scores + shifts, labels, self.class_weights)
        return (totals[:-1] / totals[-1]).tolist()

    def lost_to_shares(self) -> int:
        """How many more held-out videos the last epoch gets right if it ignores class sizes."""
        scores, labels = map(torch.cat, zip(*self._held_out, strict=True))
        without, with_them = (s.argmax(1) == labels for s in (scores - self._priors, scores))
        return int(without.sum() - with_them.sum())

    def overlooked_classes(self) -> list[bool]:
        """For each class, whether the head overlooks it.

        Such a class is small, and its held-out videos have the highest scores for it, yet are
        mostly predicted as another class.
        """
        scores, labels = map(torch.cat, zip(*self._held_out, strict=True))
        counts = labels.bincount(minlength=scores.shape[1]).tolist()
        is_right, largest = scores.argmax(1) == labels, max(counts)

        def is_overlooked(number: int, count: int) -> bool:
            if not FEWEST_OF_A_CLASS <= count < largest / 2:
                return False
            ranked_first = int((labels[scores[:, number].topk(count).indices] == number).sum())
            if ranked_first - is_right[labels == number].sum() < count / 2:
                return False
            from scipy.stats import hypergeom

            return bool(hypergeom.sf(ranked_first - 1, len(labels), count, count) < MOST_CHANCE)

        return [is_overlooked(*pair) for pair in enumerate(counts)]

    def unsolved_share(self) -> float:
        """About the squared distance of the head's scores from the exact ones, over their size."""
        # A head that explains nothing has only rounding on both sides.
        return float(self._gap / self._explained.clamp(min=1e-6 * len(self.train)))

    def logits(self, batch: list[Tensor]) -> Tensor:
        return self.model(torch.stack(batch).to(self._centre.device))

    def state(self) -> dict[str, Tensor]:
        return {"weights": self._weights, "duals": self._duals}

    def resume(self, state: dict[str, Tensor]) -> None:
        self._weights.copy_(state["weights"])
        self._duals.copy_(state["duals"])

    def _step(self, vectors: Tensor, indices: Tensor) -> Tensor:
        """Solves for one batch's duals, and gives each model's scores (M, B, C) from before."""
        vectors -= self._centre
        labels, weights = self._labels[indices], self._weights.flatten(0, 1)
        scores = (weights @ vectors.T).unflatten(0, (PARTS + 1, -1)).mT + self._priors
        is_seen = self._parts[indices] != self._models
        roots = (self.loss.video_weights(labels, self.class_weights) * is_seen).sqrt()[..., None]
        system = roots * (vectors @ vectors.T) * roots.mT
        system.diagonal(dim1=1, dim2=2).add_(self._penalty)
        errors = roots * (self.loss.columns(labels, len(self._priors)) - scores)
        unsolved = errors - self._penalty * self._duals[:, indices]
        self._gap += unsolved[-1].square().sum()
        self._explained += (roots[-1] * (scores[-1] - self._priors)).square().sum()
        change = torch.linalg.solve(system, unsolved)
        self._duals[:, indices] += change
        weights.addmm_((roots * change).mT.flatten(0, 1), vectors)
        return scores


def _deal_parts(labels: list, groups: Sequence[str | None]) -> Tensor:
    """Each video's part. Groups are dealt out in the order of labels, so that parts are alike."""
    keys = [index if group is None else group for index, group in enumerate(groups)]
    in_order = dict.fromkeys(keys[i] for i in sorted(range(len(keys)), key=labels.__getitem__))
    parts = {key: turn % PARTS for turn, key in enumerate(in_order)}
    return torch.tensor([parts[key] for key in keys])
