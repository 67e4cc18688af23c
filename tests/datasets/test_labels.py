from pathlib import Path

import pytest

from hotpool.datasets.catalog import Video
from hotpool.datasets.labels import label_warnings


def warnings(*labels):
    return label_warnings([Video(label, "/a", label) for label in labels], Path("m.csv"))


@pytest.mark.parametrize(
    ("labels", "words"),
    [
        (("Run", "run", "walk"), "'Run' and 'run' differ only in case"),
        (("caf\u00e9", "cafe\u0301"), r"'cafe\u0301' and 'caf\xe9' differ"),
        (("Café", "café"), "'Café' and 'café' differ"),
        (("sit up", "sit\u00a0up\u200b"), "differ only in"),
        (("0.5", "1,25", "2"), "look like numbers"),
        (("run;jump", "sit"), "look like lists ('run;jump')"),
        (("['run']", "sit"), "look like lists"),
        (("run, jump", "sit"), "look like lists"),
        (("sit up+eat", "sit up", "eat"), "look like lists ('sit up+eat')"),
    ],
)
def test_a_doubtful_label_is_named_with_its_file(labels, words):
    [warning] = warnings(*labels)
    assert warning.startswith("m.csv: ")
    assert words in warning


def test_ordinary_labels_get_no_warning():
    assert warnings("007", "NA", "cafe", "café", "open/close", "Pouring it, but missing") == []
