import numpy as np
import pytest
import tifffile

from tests.video.reading import Reading

STEADY = [0, 0.1, 0.2, 0.3, 0.4]
GUESSED = [0, 0.04, 0.08, 0.12, 0.16]
TAKEN = {"DeltaT": [7.0, 7.1, 7.25, 7.4, 7.5]}
TIED = {"DeltaT": [0, 0.1, 0.1, 0.3, 0.4]}


@pytest.mark.parametrize(
    ("kind", "metadata", "seconds", "warning"),
    [
        ("imagej", {"finterval": 0.1, "fps": 50}, STEADY, None),
        ("imagej", {"finterval": 100, "tunit": "ms"}, STEADY, None),
        ("imagej", {"finterval": 100000, "tunit": "\\u00B5s"}, STEADY, None),
        ("imagej", {"finterval": 2, "tunit": "min"}, [0, 120, 240, 360, 480], "120 s apart"),
        ("imagej", {"finterval": 2, "tunit": "beats"}, GUESSED, "is a guess"),
        ("imagej", {"finterval": "soon"}, GUESSED, "is a guess"),
        ("imagej", {"fps": 10}, STEADY, "10 fps may be only ImageJ's speed"),
        ("ome", {"TimeIncrement": 0.1}, STEADY, None),
        ("ome", {"TimeIncrement": 100, "TimeIncrementUnit": "ms"}, STEADY, None),
        ("ome", {"TimeIncrement": 0.1, "Plane": TAKEN}, [0, 0.1, 0.25, 0.4, 0.5], None),
        ("ome", {"TimeIncrement": 0.1, "Plane": {"DeltaT": [0] * 5}}, STEADY, None),
        ("ome", {"TimeIncrement": 0}, GUESSED, "is a guess"),
        ("ome", {"TimeIncrement": 0.1, "Plane": TIED}, STEADY, None),
        ("ome", {"TimeIncrement": 0.01, "Plane": TIED}, GUESSED, "is a guess"),
    ],
)
def test_a_stack_has_the_times_of_its_metadata(tmp_path, kind, metadata, seconds, warning):
    path, pages = tmp_path / "a.tif", np.zeros((5, 8, 8), np.uint8)
    tifffile.imwrite(path, pages, metadata={"axes": "TYX", **metadata}, **{kind: True})
    reading = Reading(path)
    np.testing.assert_allclose(reading.record.seconds, seconds)
    assert reading.warns(warning) if warning else reading.warnings == []
    given = Reading(path, fps=5)
    assert given.warnings == [] and given.clip(fps="native").record.seconds[1] == 0.2
