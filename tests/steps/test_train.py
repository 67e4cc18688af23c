import pytest

from tests.learning.fitting import accuracy, examples, run, settings_with


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"pooling__order": 3},
        {"pooling__order": 4, "pooling__size": 8},
        {"pooling__method": "mean"},
        {"pooling__method": "max"},
        {"pooling__features": "steps"},
        {"pooling__operator": "grassmann", "pooling__strength": 1},
        {"adapt__enabled": False},
        {"adapt__attention": False},
        {"head__layers": 1},
        {"head__solver": "logistic"},
        {"i3d__streams": ["rgb", "flow"]},
        {"source": "features"},
    ],
    ids=str,
)
def test_the_descriptor_alone_learns_from_a_dozen_videos(changes):
    tests = examples(seed=1)
    run(settings_with(idt__enabled=False, **changes), examples(), tests)
    assert accuracy(tests) > 0.9
