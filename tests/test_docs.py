"""The manual's snippets and commands work as printed."""

import json
import os
import re
import shlex
import shutil
import subprocess
import textwrap
from functools import partial
from pathlib import Path

import pytest

from hotpool.cli import main
from hotpool.datasets.manifest import read_manifest
from hotpool.demo import running as demo
from hotpool.demo.clips import write_clips
from hotpool.settings import loading
from hotpool.settings.manual import manual
from tests.annotations.projects import observation, project
from tests.api.commands import rows
from tests.running import TINY, hotpool
from tests.tasks.timeline.drawn import LASTING, write_recordings

ROOT = Path(__file__).parents[1]
README, MANUAL = ROOT / "README.md", sorted(ROOT.glob("docs/*.md"))
# These start from a lab's own recordings and BORIS project, and have a test of their own.
LAB_SECTION = re.compile(r"^## Long recordings, scored in BORIS\n.*?(?=^## )", re.M | re.S)
LAB_PAGES = [ROOT / "docs/lab.md", ROOT / "docs/annotations.md"]
# The manual's commands that need a cluster, a download, a dataset or a plug-in are only parsed.
OUTSIDE = re.compile(
    r"runs/plugged|slurm|hub\.models|hotpool weights|hmdb|ucf101|yup|mpii|manifest .* --labels"
)


def blocks(page):
    return blocks_in(page.read_text())


def blocks_in(text):
    found = re.findall(r"^ *```(\w*)\n(.*?)^ *```$", text, re.MULTILINE | re.DOTALL)
    return [(language, textwrap.dedent(code)) for language, code in found]


def lines(code):
    return code.replace("\\\n", " ").splitlines()


def commands(code):
    return [line for line in lines(code) if line.startswith("hotpool ")]


def parse(arguments):
    name, *rest = arguments
    # A named path must exist to be parsed.
    for word in rest:
        if word[0].isalpha() and "=" not in word and not Path(word).exists():
            (Path(word).parent if "." in word else Path(word)).mkdir(parents=True, exist_ok=True)
    if "--splits" in rest:
        Path(rest[rest.index("--splits") + 1]).touch()
    for word in rest if name == "manifest" and "--labels" in rest else ():
        if "." in word:
            Path(word).touch()
    given = main.commands[name].make_context(name, rest).params
    preset = loading.from_preset(given.get("preset") or "laptop")
    loading.validate(preset | loading.from_flags(given.get("flags", ())))


def execute(script):
    exec(compile(script, "the page's Python", "exec"), {"__name__": "__main__"})


@pytest.fixture
def empty_home(tmp_path, seeded, monkeypatch):
    """Commands are run as printed, so it is the presets and the demo that are made small."""
    small = loading.from_mapping({k: v for k, v in TINY.items() if k != "preset"}, "the test")
    from_preset = loading.from_preset
    # A timeline needs its own short windows.
    smaller = {"timeline": {k: v for k, v in small.items() if not k.startswith("windows")}}
    monkeypatch.setattr(loading, "from_preset", lambda n: from_preset(n) | smaller.get(n, small))
    monkeypatch.setattr(demo, "SETTINGS", demo.SETTINGS | TINY)
    monkeypatch.setattr(demo, "write_clips", partial(write_clips, per_class=3, frames=18))
    (home := tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.chdir(home)
    return home


@pytest.fixture
def home(empty_home, finished_run):
    """With what the manual assumes: clips, and a finished run in runs/demo."""
    shutil.copytree(finished_run, "runs/demo")
    for copy in ("clips", "videos", "runs/demo/clips"):
        shutil.copytree(finished_run.parent / "clips", copy)


def made_by(target):
    """The commands of a target of the Makefile, apart from installing."""
    make = ["make", "--dry-run", "--no-print-directory", "--assume-old=install", target]
    # The make that runs these tests must not pass its own flags on.
    printed = subprocess.check_output(make, cwd=ROOT, env={"PATH": os.environ["PATH"]}, text=True)
    return [shlex.split(line) for line in printed.splitlines()]


def paste(line):
    match shlex.split(line, comments=True):
        case [] | [".", ".venv/bin/activate"] | [".venv/bin/pytest", *_]:
            pass
        case ["hotpool" | ".venv/bin/hotpool", *arguments]:
            hotpool(*arguments)
        case ["make", target]:
            for command in made_by(target):
                paste(shlex.join(command))
        case _:
            pytest.fail(f"nothing shows that this line works: {line}")


def test_the_readme_works_as_pasted_with_only_the_files_that_it_makes(empty_home):
    text = LAB_SECTION.sub("", README.read_text())
    for language, code in blocks_in(text):
        if language == "python":
            execute(code)
        elif language == "sh":
            for line in lines(code):
                paste(line)
    named = re.findall(r"\bruns/[\w/.]*\w", text)
    assert named and [path for path in named if not Path(path).exists()] == []


@pytest.mark.slow
def test_three_commands_take_a_boris_project_to_a_report_and_predictions(empty_home):
    (recordings := Path("recordings")).mkdir()
    write_recordings(recordings, [""] * 4, seconds=14)
    # The last recording is not scored, and the project was made on another computer.
    marked = read_manifest(recordings / "bouts.csv", bouts=True).videos
    observations = {}
    for name in ("cage0.mp4", "cage1.mp4", "cage2.mp4"):
        own = [row for row in marked if row.path.endswith(name)]
        events = [(time, row.label) for row in own for time in {*row.span}]
        observations[name] = observation([rf"D:\Study\{name}"], events)
    Path("project.boris").write_text(json.dumps(project(observations, LASTING, ["blink"])))

    section = LAB_SECTION.search(README.read_text())[0]
    [(_, code)] = blocks_in(section)
    assert len(lines(code)) == 3
    for line in lines(code):
        paste(line)
    named = re.findall(r"`([\w/-]+\.\w+)`", section)
    assert len(named) == 3 and all(Path(path).exists() for path in named)
    predicted = json.loads(Path("predicted.boris").read_text())["observations"]
    assert list(predicted) == [f"cage{number}" for number in range(4)]
    hotpool("manifest", "boris", recordings, "--labels", "predicted.boris", "--out", "back.csv")
    back = read_manifest(Path("back.csv"), bouts=True).videos
    printed = rows("predict", "runs/lab", recordings / "cage0.mp4")
    assert printed and {(row["label"], row["start"], row["end"]) for row in printed} == {
        (row.label, row.start_seconds, row.end_seconds) for row in back if "cage0" in row.id
    }

    lab, reference = ([line for _, c in blocks(p) for line in commands(c)] for p in LAB_PAGES)
    assert lab == lines(code)
    for line in reference:
        parse(shlex.split(line)[1:])


@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    [
        page
        for page in MANUAL
        if page not in LAB_PAGES
        and any(kind == "python" or commands(code) for kind, code in blocks(page))
    ],
    ids=lambda page: page.name,
)
def test_a_page_runs_from_top_to_bottom(page, home):
    execute("\n".join(code for language, code in blocks(page) if language == "python"))
    for line in (line for _, code in blocks(page) for line in commands(code)):
        if OUTSIDE.search(line):
            parse(shlex.split(line, comments=True)[1:])
        else:
            paste(line)


@pytest.mark.parametrize("page", [README, *MANUAL], ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_settings_page_matches_the_schema():
    assert (ROOT / "docs/settings.md").read_text() == manual() + "\n", "run `make docs`"
