import shutil

import numpy as np

from hotpool.api.layouts.mstcn import frame_labels
from hotpool.datasets.bouts import Bout
from tests.api.layouts.conftest import write_lamp
from tests.running import hotpool


def loaded(folder, bundle):
    """The features and the classes of each of a bundle's videos, as `batch_gen.py` finds them."""

    def lines(path):
        return (folder / path).read_text().split("\n")[:-1]

    numbers = {line.split()[1]: int(line.split()[0]) for line in lines("mapping.txt")}
    for listed in lines(f"splits/{bundle}.bundle"):
        features = np.load(folder / "features" / f"{listed.split('.')[0]}.npy")
        yield features, np.array([numbers[label] for label in lines(f"groundTruth/{listed}")])


def test_a_bout_in_a_video_of_30_frames_a_second_lands_on_its_columns(extracted, export):
    run = extracted("day.1.mp4,lamp on,9,11,train", "b.mp4,lamp on,9,11,test", "b.mp4,,3,14,test")
    folder, printed = export(run, "mstcn")
    assert (folder / "mapping.txt").read_text() == "0 background\n1 lamp_on\n"
    assert "Warning" not in printed
    assert (folder / "_ids.csv").read_text().split()[-1].endswith(",3.0,30.0")
    for bundle, first in (("train.split1", 0), ("test.split1", 90)):
        [(features, classes)] = loaded(folder, bundle)
        assert features.shape == (3, 420 - first) and len(classes) == 420 - first
        assert np.flatnonzero(classes).tolist() == list(range(270 - first, 330 - first))
        lit = first + np.flatnonzero(features[0] > 0.5)
        # Half of a stride, which is 4.8 of the file's frames.
        np.testing.assert_allclose([lit[0], lit[-1] + 1], [270, 330], atol=3)


def test_uneven_frames_are_warned_of(extracted, export, tmp_path):
    times = np.r_[np.arange(0, 6, 0.2), np.arange(6, 14, 0.04)]
    write_lamp(tmp_path / "a.mkv", times, milliseconds=(1000 * times).round().astype(int).tolist())
    _, printed = export(extracted("a.mkv,lamp,9,11,train"), "mstcn")
    assert "a.mkv (by up to 4.2 s): the frames are unevenly spaced" in printed


def test_each_fold_has_its_bundles(extracted, export):
    rows = [f"{name}.mp4,lamp,9,11" for name in "abcd"]
    folder, _ = export(extracted(*rows, settings="classify=true split.folds=2"), "mstcn")
    tested = [(folder / f"splits/test.split{n}.bundle").read_text().split() for n in (1, 2)]
    assert sorted(tested[0] + tested[1]) == ["a.txt", "b.txt", "c.txt", "d.txt"]
    assert (folder / "splits/train.split1.bundle").read_text().split() == tested[1]


def test_overlaps_are_warned_of_and_labels_that_would_merge_are_refused(extracted, export):
    rows = "a.mp4,lamp on,9,11,train", "a.mp4,lamp_on,10,12,train"
    folder, printed = export(extracted(*rows), "mstcn", status=2)
    assert "'lamp on' and 'lamp_on' would both be" in printed and not folder.exists()
    assert (
        "a.mp4: behaviours overlap" in export(extracted(rows[0], "a.mp4,b,10,12,train"), "mstcn")[1]
    )


def test_a_behaviour_with_the_name_of_unmarked_time_is_warned_of(extracted, export):
    printed = export(extracted("a.mp4,background,9,11,train"), "mstcn")[1]
    assert "MS-TCN calls unmarked time 'background'" in printed


def test_a_frame_has_the_label_of_its_shortest_bout_and_no_bout_is_lost():
    edges = np.arange(7.0)
    bouts = [Bout("short", 2, 3), Bout("long", 1, 4), Bout("brief", 5.7, 5.8)]
    assert frame_labels(bouts, edges) == (["", "long", "short", "long", "", "brief"], True)
    assert not frame_labels([Bout("a", 0, 2), Bout("b", 2, 4), Bout("a", 1, 2)], edges)[1]
    assert frame_labels([Bout("a", 1.7, 1.7)], edges)[0][:3] == ["", "a", ""]


def test_a_fold_keeps_its_number_and_one_with_a_name_is_told_its_own(extracted, export, tmp_path):
    run = extracted("a.mp4,lamp,9,11,train", "b.mp4,lamp,9,11,test")
    rows = "a.mp4,lamp,9,11,train,test\nb.mp4,lamp,9,11,test,train"
    for columns, tested in (("split10,split2", "split10"), ("split2,split_y", "split1")):
        (tmp_path / "bouts.csv").write_text(f"video,label,start,end,{columns}\n{rows}")
        hotpool("run", tmp_path / "bouts.csv", "--out", run, "--config", run / "config.yaml")
        folder, printed = export(run, "mstcn")
        assert (folder / f"splits/test.{tested}.bundle").read_text() == "b.txt\n"
        shutil.rmtree(folder)
    assert "split2 is split1, split_y is split2" in printed
