"""`hotpool weights`, with a local server in place of the published addresses."""

import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
import torch
from click.testing import CliRunner

from hotpool.backbones import weights
from hotpool.cli import main
from tests.backbones.test_weights import state_dict


@pytest.fixture
def server(tmp_path, monkeypatch):
    """The folder that is served. The weights go to `weights` beside it."""
    served = tmp_path / "served"
    served.mkdir()
    torch.save(state_dict(3), served / "rgb_imagenet.pt")
    torch.save(state_dict(2), served / "flow_imagenet.pt")
    (served / "label_map.txt").write_text("".join(f"class {n}\n" for n in range(400)))
    monkeypatch.setenv("HOTPOOL_WEIGHTS", str(tmp_path / "weights"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=served)) as web:
        published = {
            path.name: weights.Published(
                f"http://127.0.0.1:{web.server_port}/{path.name}",
                hashlib.sha256(path.read_bytes()).hexdigest(),
            )
            for path in served.iterdir()
        }
        monkeypatch.setattr(weights, "PUBLISHED", published)
        threading.Thread(target=web.serve_forever, args=(0.01,)).start()
        yield served
        web.shutdown()


def fetch(*arguments):
    done = CliRunner().invoke(main, ["weights", *arguments])
    return done.exit_code, " ".join(done.output.split())


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_both_streams_and_the_class_names_are_fetched_once(server, tmp_path):
    assert fetch()[0] == 0
    assert contents(tmp_path / "weights") == contents(server)
    for path in server.iterdir():
        path.unlink()
    assert fetch()[0] == 0


def test_only_the_streams_of_the_settings_are_fetched(server, tmp_path):
    assert fetch("--set", "i3d.streams=[rgb]", "--set", "video.crop=200")[0] == 0
    assert set(contents(tmp_path / "weights")) == {"rgb_imagenet.pt", "label_map.txt"}


@pytest.mark.parametrize(
    ("flag", "has_driver", "for_gpu"),
    [
        ("device=auto", False, False),
        ("device=auto", True, True),
        ("device=cpu", True, False),
        ("device=cuda", False, True),
        ("cluster.gpu_partition=gpu", False, True),
    ],
)
def test_a_preset_is_the_one_that_a_run_would_take(server, monkeypatch, flag, has_driver, for_gpu):
    monkeypatch.setattr("hotpool.api.pretrained.has_driver", lambda: has_driver)
    _, said = fetch(
        "--preset", "accurate", "--set", flag, "--set=hub.models=[]", "--set=hub.light=[]"
    )
    assert "i3d_rgb" in said
    assert ("i3d_flow" in said) == for_gpu


def test_a_changed_file_is_named_and_not_kept_and_the_other_still_arrives(server, tmp_path):
    (server / "rgb_imagenet.pt").write_text("<html>Sign in to use this network</html>")
    status, said = fetch()
    assert status == 2
    assert "the download of rgb_imagenet.pt is not the published file" in said
    assert set(contents(tmp_path / "weights")) == {"flow_imagenet.pt"}


def test_a_file_that_is_there_but_damaged_is_named(server, tmp_path):
    fetch()
    path = tmp_path / "weights" / "flow_imagenet.pt"
    path.write_bytes(path.read_bytes()[:1000])
    status, said = fetch()
    assert status == 2
    assert "is cut off or damaged (1,000 bytes)" in said


def test_other_weights_than_the_published_ones_are_pointed_out(server, tmp_path):
    assert "not the published file" not in fetch()[1]
    torch.save({"model": state_dict(2)}, tmp_path / "weights" / "flow_imagenet.pt")
    status, said = fetch()
    assert (status, said.count("not the published file")) == (0, 1)


def test_missing_class_names_are_mentioned_and_no_failure(server):
    (server / "label_map.txt").unlink()
    status, said = fetch()
    assert status == 0
    assert "class names could not be fetched" in said
