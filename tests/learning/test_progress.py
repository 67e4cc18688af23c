from types import SimpleNamespace

import pytest

from hotpool.learning import progress


@pytest.mark.parametrize(("epoch_seconds", "saves"), [(10, 12), (2.5, 3)])
def test_every_epoch_is_saved_unless_that_would_slow_the_fit(monkeypatch, epoch_seconds, saves):
    spent = []
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: sum(spent)))
    saver = progress.Progress(None, lambda _: spent.append(1))
    for _ in range(12):
        spent.append(epoch_seconds)
        saver.offer({})
    assert spent.count(1) == saves
