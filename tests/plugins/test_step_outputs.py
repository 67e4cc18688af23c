"""What is stored of the arrays that a plug-in's step gives."""

import numpy as np
import pytest

from hotpool.plugins import Plugin, PluginError
from hotpool.steps.plugin_steps import _checked_pieces
from hotpool.store.result import Result


def gathered(pieces):
    return Result.gather(_checked_pieces(lambda: pieces, Plugin("steps", "ours", "a:b"), "Step"))


def test_pieces_may_share_one_buffer_and_texts_may_differ_in_length():
    def pieces():
        buffer = np.zeros(1)
        for buffer[0] in range(3):
            yield {"number": buffer, "text": ["a" * int(1 + buffer[0])]}

    result = gathered(pieces())
    assert result["number"].tolist() == [0, 1, 2]
    assert result["text"].tolist() == ["a", "aa", "aaa"]


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ([[0], [0.75]], r"do not join: int64 rows of \(\) and float64 rows of \(\)"),
        ([[0.5], ["a"]], "do not join"),
        ([1, 2], "do not join"),
        ([np.ma.masked_invalid([np.nan]).mean()], "with masked values"),
    ],
)
def test_values_that_storing_would_change_are_refused(values, cause):
    with pytest.raises(PluginError, match=cause):
        gathered([{"a": value} for value in values])
