from copy import deepcopy

import pytest
import torch
from sklearn.metrics import accuracy_score, log_loss
from torch.nn.functional import cross_entropy

from hotpool.learning.adam import Adam
from hotpool.learning.head import Head
from hotpool.learning.samples import Samples

VECTORS = torch.randn(10, 4, generator=torch.Generator().manual_seed(0))
LABELS = torch.tensor([0, 0, 0, 0, 0, 1, 1, 1, 2, 2])
WEIGHTS = torch.tensor([0.5, 1.0, 2.0])


def solver_of(model, learning_rate, batch_size):
    def forward(batch):
        return [model(torch.stack(batch))]

    train = Samples(VECTORS.__getitem__, LABELS.tolist(), 0)
    return Adam(model, forward, train, WEIGHTS, learning_rate, 2, batch_size)


def test_it_takes_the_steps_of_torchs_adam_and_halves_the_rate():
    torch.manual_seed(0)
    theirs = deepcopy(ours := Head(4, 3))
    solver, optimiser = solver_of(ours, 0.1, 10), torch.optim.Adam(theirs.parameters(), 0.1)
    schedule = torch.optim.lr_scheduler.StepLR(optimiser, step_size=2, gamma=0.5)
    for epoch in range(5):
        solver.learn(epoch)
        optimiser.zero_grad()
        cross_entropy(theirs(VECTORS), LABELS, WEIGHTS).backward()
        optimiser.step()
        schedule.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_an_epochs_figures_are_weighted_means_over_its_videos_whatever_the_batches():
    torch.manual_seed(0)
    model = Head(4, 3)
    chances, weights = model(VECTORS).softmax(1).detach().numpy(), WEIGHTS[LABELS].numpy()
    loss, accuracy = solver_of(model, 0, batch_size=3).learn(0)
    assert loss == pytest.approx(log_loss(LABELS, chances, sample_weight=weights), rel=1e-5)
    assert accuracy == pytest.approx(
        accuracy_score(LABELS, chances.argmax(1), sample_weight=weights)
    )
