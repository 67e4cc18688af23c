import numpy as np
import pytest

from hotpool.datasets.catalog import Video
from hotpool.settings import Settings
from hotpool.steps.base import Machine
from hotpool.steps.encode import READ_ROWS, Encode
from hotpool.store.result import Result
from hotpool.trajectories.dictionary import fit_dictionary
from hotpool.trajectories.encoding import encode
from hotpool.trajectories.mirroring import mirrored
from tests.trajectories.scenes import descriptors


@pytest.fixture(scope="module")
def dictionary():
    return fit_dictionary(descriptors(400), 16, 8, seed=0)


def run(dictionary, rows, size, mirror=False):
    asked = {"size": size, "mirror": mirror}
    settings = Settings(dictionary={"words": 16, "components": 8}, encode=asked)
    compute = Encode(settings).load({"dictionary": Result(dictionary._asdict())}, Machine())
    stored = Result({"descriptors": rows, "count": np.array(3 * len(rows))})
    return compute(Video("a", "/a.avi"), {"idt": stored})


def test_a_video_read_in_pieces_is_encoded_as_a_whole(dictionary):
    rows = descriptors(2 * READ_ROWS + 5, seed=1)

    result = run(dictionary, rows, size=0)

    words, fisher = encode([rows], dictionary, 16, 8)
    np.testing.assert_allclose(result["words"], words, atol=1e-3)
    np.testing.assert_allclose(result["fisher"], fisher, atol=1e-3)
    assert result["count"] == 3 * len(rows)


def test_the_sketch_keeps_dot_products(dictionary):
    rows = descriptors(200, seed=1)
    videos = rows[:150], rows[50:], descriptors(100, seed=2)

    whole, sketched = (
        np.stack([run(dictionary, video, size)["fisher"] for video in videos]) for size in (0, 2000)
    )

    assert sketched.shape == (3, 2000)
    np.testing.assert_allclose(sketched @ sketched.T, whole @ whole.T, atol=0.06)


@pytest.mark.parametrize("size", [0, 500])
def test_with_mirror_a_video_and_its_mirror_image_differ_only_in_unmirrored(dictionary, size):
    rows = descriptors(READ_ROWS + 5, seed=1)

    video, image = (run(dictionary, r, size, mirror=True) for r in (rows, mirrored(rows)))

    for name in "fisher", "words":
        np.testing.assert_allclose(video[name], image[name], atol=1e-3)
        assert np.linalg.norm(video[name]) == pytest.approx(1, abs=0.1)
    np.testing.assert_array_equal(video["unmirrored"], run(dictionary, rows, size)["fisher"])
    assert video["unmirrored"] @ image["unmirrored"] < 0.5
    assert video["count"] == 3 * len(rows)


@pytest.mark.parametrize("mirror", [False, True])
def test_no_trajectories_give_zeros(dictionary, mirror):
    result = run(dictionary, descriptors(0), size=100, mirror=mirror)

    assert result["words"].tolist() == [0] * 16
    assert result["fisher"].tolist() == [0] * 100
