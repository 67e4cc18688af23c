import numpy as np
import pytest

from hotpool.review import labelling


def test_a_pick_answers_the_doubt_of_its_copies_and_none_that_a_label_answers(monkeypatch):
    monkeypatch.setattr(labelling, "BLOCK", 2)
    x, y, z, u, v = np.eye(5, dtype=np.float32)
    unlabelled, doubts = np.array([x, 5 * x, y, z, u]), np.array([0.15, 0.15, 0.2, 1, 1])
    picks = labelling.worth_labelling(unlabelled, doubts, np.array([2 * z, v, u]))
    assert picks[0][0] in (0, 1) and picks[1][0] == 2
    assert [share for _, share in picks] == pytest.approx([0.6, 0.4])
