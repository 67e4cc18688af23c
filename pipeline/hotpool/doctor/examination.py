"""All of the doctor's checks, in order."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from hotpool.doctor import software
from hotpool.doctor.findings import Finding, Status, examined
from hotpool.speeds import Speed, as_record, speeds_file
from hotpool.store.files import write_text


class Examination:
    """Runs the checks as `findings` is read, and gathers the measured `speeds` on the way."""

    def __init__(self) -> None:
        self.speeds: list[Speed] = []

    def findings(self) -> Iterator[Finding]:
        yield from software.versions()
        with tempfile.TemporaryDirectory(prefix="hotpool-doctor-") as name:
            yield from software.decoders(Path(name))
            yield from software.pretrained()
            try:
                yield from self._computing(Path(name))
            # A broken library may raise anything when it is imported.
            except Exception as error:
                yield Finding("speeds", "the remaining checks", "broken", str(error))

    def _computing(self, folder: Path) -> Iterator[Finding]:
        from joblib import cpu_count

        from hotpool.doctor import hardware, trials

        processors = list(hardware.processors())
        yield from processors
        cards = [
            f.subject for f in processors if f.subject.startswith("cuda:") and f.status == "ok"
        ]
        if cards:
            yield from hardware.agreement(cards[0])
        with _seeded_weights(folder):
            for trial in trials.ON_CPU + (trials.ON_CUDA if "cuda:0" in cards else ()):
                run = trials.TimedRun(trial, folder, cpu_count())
                for name in run.names():
                    timing = partial(self._timed, partial(run.time, name))
                    yield examined("speeds", f"{name} on {trial.device}", timing)
        yield examined(
            "speeds", "saving", partial(self._timed, partial(trials.time_saving, folder))
        )
        yield Finding("speeds", "record", *self._save())

    def _timed(self, measure: Callable[[], Speed]) -> tuple[Status, str]:
        self.speeds.append(speed := measure())
        on = "a core" if speed.device == "cpu" else "the GPU"
        return "ok", f"{speed.per_second:,.0f} {speed.unit} a second on {on}"

    def _save(self) -> tuple[Status, str]:
        try:
            write_text(speeds_file(), as_record(self.speeds))
        except OSError as error:
            return "warning", f"{speeds_file()} cannot be written ({error.strerror})"
        return "ok", f"saved in {speeds_file()}, for --dry-run"


@contextmanager
def _seeded_weights(folder: Path) -> Iterator[None]:
    """Use seeded I3D weights, which take as long to run as the real ones and need no download."""
    from hotpool.doctor.seeded import write_seeded_weights

    before = os.environ.get("HOTPOOL_WEIGHTS")
    os.environ["HOTPOOL_WEIGHTS"] = str(write_seeded_weights(folder / "weights"))
    try:
        yield
    finally:
        if before is None:
            del os.environ["HOTPOOL_WEIGHTS"]
        else:
            os.environ["HOTPOOL_WEIGHTS"] = before
