"""What is computed again while somebody works on a plug-in."""

import sys

import pytest
from sklearn.naive_bayes import GaussianNB

import hotpool as library
from tests.plugins.commands import QUICK, run
from tests.running import hotpool


def pooling_of(index):
    return f"def entry(vectors, *_, **__):\n    return vectors.mean(0)[{index}]"


def broken():
    raise ValueError("not yet")


def test_forcing_again_resumes_only_until_the_code_is_edited(install, features, tmp_path):
    def force():
        settings = (*QUICK, "pooling.method=theirs", "head.solver=broken")
        flags = [f"--set={setting}" for setting in settings]
        said = hotpool("run", features, "--out", out, *flags, "--force=describe", status=2)
        return "Resuming" in said, len(library.open(out).descriptor("a/1.npy"))

    out = tmp_path / "run"
    install(pooling={"theirs": pooling_of(":2")}, head={"broken": broken})
    assert [force(), force()] == [(False, 2), (True, 2)]
    [module] = (tmp_path / "site").glob("*.py")
    module.write_text(pooling_of(":10"))
    del sys.modules[module.stem]
    assert force() == (False, 10)
    module.with_name("beside.py").write_text("WIDTH = 3")
    # This process still runs the code that it imported.
    assert force() == (True, 10)
    del sys.modules[module.stem]
    assert force() == (False, 10)


@pytest.mark.slow
def test_a_new_version_of_a_head_outdates_its_fits_and_a_comparison(install, features, tmp_path):
    def install_version(version):
        install(head={"bayes": type("Bayes", (GaussianNB,), {"version": version})})

    own, compared = tmp_path / "own", tmp_path / "compared"
    install_version(1)
    run(features, own, "head.solver=bayes", until=None)
    run(features, compared, until=None)
    hotpool("compare", compared, "--vary=head.solver=ridge,bayes", "--seeds=1")
    assert "Everything is cached" in run(features, own, "head.solver=bayes", until=None)
    assert "The tables varied" not in run(features, compared, until=None)
    install_version(1.1)
    assert "Everything is cached" not in run(features, own, "head.solver=bayes", until=None)
    assert "The tables varied" in run(features, compared, until=None)
