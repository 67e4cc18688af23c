import pytest

from hotpool.trajectories.scales import plan_levels


@pytest.mark.parametrize(
    ("size", "count"),
    [((320, 240), 6), ((64, 64), 3), ((32, 900), 1), ((31, 900), 0), ((4000, 2000), 8)],
)
def test_levels_stop_at_one_patch_or_after_eight(size, count):
    assert len(plan_levels(*size)) == count
