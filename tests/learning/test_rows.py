import numpy as np

from hotpool.learning.rows import read_rows


def test_a_backbone_without_time_steps_repeats_its_nearest_window_of_the_same_rate():
    windows = np.array([[0, 16, 1], [16, 16, 1], [0, 16, 2]])
    spans = np.array([[0, 8, 1], [8, 8, 1], [16, 8, 1], [24, 8, 1], [0, 8, 2], [16, 8, 2]])
    stepped = {"windows": windows, "steps": np.eye(6), "step_windows": spans}
    plain = {"windows": windows, "pooled": np.eye(3)}

    rows, _ = read_rows([stepped, plain], "steps", power=1)

    np.testing.assert_array_equal(rows.frozen[0], np.eye(6))
    np.testing.assert_array_equal(rows.frozen[1], np.eye(3)[[0, 0, 1, 1, 2, 2]])


def test_the_power_keeps_signs_and_rows_have_unit_length():
    backbone = {"windows": np.ones((2, 3), int), "pooled": np.array([[9, -16], [0, 0]])}
    rows, _ = read_rows([backbone], "logits", power=0.5)
    np.testing.assert_allclose(rows.frozen[0], [[0.6, -0.8], [0, 0]], atol=1e-6)


def test_a_long_video_keeps_evenly_spaced_rows_from_first_to_last():
    backbone = {"windows": np.ones((9, 3), int), "pooled": np.eye(9)}
    rows, _ = read_rows([backbone], "pooled", power=1)
    assert rows.at_most(3).window.tolist() == [0, 4, 8]
    np.testing.assert_array_equal(rows.at_most(3).frozen[0], np.eye(9)[[0, 4, 8]])
    assert rows.at_most(20).window.tolist() == list(range(9))


def test_a_windows_middle_lies_later_at_a_slower_rate():
    windows, spans = np.array([[0, 16, 4], [32, 16, 4]]), np.array([[24, 8, 4], [40, 8, 4]])
    stepped = {"windows": windows, "steps": np.eye(2), "step_windows": spans}
    # The steps' middles are frames 40 and 56, and the windows' 32 and 64.
    assert read_rows([stepped], "steps", power=1)[0].window.tolist() == [0, 1]
