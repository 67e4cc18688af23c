import pytest
import torch

from hotpool.learning import projection


@pytest.mark.parametrize("widest", [64, 32])
def test_principal_axes_keep_the_dot_products_that_a_sketch_of_their_size_loses(
    monkeypatch, widest
):
    monkeypatch.setattr(projection, "WIDEST", widest)
    torch.manual_seed(0)
    rows = torch.randn(60, 3) @ torch.randn(3, 40)

    def error(short):
        return (short @ short.T - rows @ rows.T).norm() / (rows @ rows.T).norm()

    axes = projection.principal_axes(iter(rows.split(7)), 3)
    assert axes.shape == (40, 3)
    assert error(rows @ axes) < (1e-5 if widest > 40 else 0.3)
    assert error(projection.sketched(rows, 3, seed=0)) > 0.4


def test_a_long_video_does_not_outvote_short_ones():
    long, short = torch.eye(2)[:1].repeat(100, 1), torch.eye(2)[1:]
    assert projection.principal_axes(iter([long, short, short]), 1).abs().tolist() == [[0], [1]]
