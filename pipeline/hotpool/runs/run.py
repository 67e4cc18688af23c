"""A run: its state, and the results and failures that the cache holds for it."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

from hotpool import disk
from hotpool.datasets.catalog import Folds, Video, first_few
from hotpool.errors import InputError, VideoError
from hotpool.report.metrics import score_warnings
from hotpool.runs import given_up, keys, warnings
from hotpool.runs.state import HASHES, State
from hotpool.settings import Settings
from hotpool.steps.base import Example, Step, UnstoredFit
from hotpool.steps.graph import CLASSIFY, HEAD, all_steps, stage_scopes, steps_until, with_inputs
from hotpool.steps.stages import REPORT, Scope
from hotpool.steps.timeline import unseen_bouts
from hotpool.store.hashing import FileHashes, digest, text_digest
from hotpool.store.result import Result
from hotpool.store.step_cache import StepCache
from hotpool.tasks import task_of
from hotpool.tasks.folds import wanting
from hotpool.tasks.grouping import divides_a_recording, validation_groups

# The role and the video of each example that a fit sees.
Examples = list[tuple[str, Video]]


class Failure(NamedTuple):
    stage: str
    cause: str
    transient: bool = False


@dataclass
class Run(State):
    """`name` is a step's. `fold` is ignored for the steps that all folds share."""

    # By folder. Variants of a run share them, so that each folder is read once.
    _caches: dict[Path, StepCache] = field(default_factory=dict, repr=False)
    # The videos that a variant has added by splitting the run's own in time. They are not in
    # `run.json`.
    parts: Sequence[Video] = ()

    @classmethod
    def load(cls, folder: Path, needs_features: bool = True) -> Self:
        run = super().load(folder, needs_features)
        if run.shared_cache and not disk.is_dir(run.shared_cache):
            for name in run.shared_steps():
                run.cache_of(name).failures = given_up.copied(run, name)
        return run

    def variant(self, settings: Settings, folds: Folds, parts: Sequence[Video] = ()) -> "Run":
        """The same videos and cache under other settings."""
        videos = [*self.videos, *parts] if parts else self.videos
        return replace(self, settings=settings, folds=folds, videos=videos, parts=parts)

    @cached_property
    def steps(self) -> dict[str, Step]:
        return all_steps(self.settings, fitted=bool(self.folds))

    @cached_property
    def scopes(self) -> dict[str, Scope]:
        return stage_scopes(self.steps)

    @cached_property
    def lineage(self) -> dict[str, keys.Lineage]:
        return keys.lineages(self, self.steps)

    @cached_property
    def hashes(self) -> FileHashes:
        return FileHashes(self.folder / HASHES)

    def changed_files(self, videos: Sequence[Video]) -> set[str]:
        """Those of the videos' files and box files that a quick look finds changed."""
        read = (p for video in videos for p in (video.path, video.boxes) if p in self.checksums)
        return self.hashes.seem_changed({path: self.checksums[path] for path in read if path})

    def replaced(self, videos: Sequence[Video]) -> list[str]:
        """A warning, if any of these videos has `changed_files`."""
        changed = self.changed_files(videos)
        ids = [video.id for video in videos if video.path in changed]
        ids += dict.fromkeys(path for video in videos if (path := video.boxes) and path in changed)
        cause = f"changed after {self.folder} read it, so the results are of the old file"
        return [f"{first_few(ids)}: {cause}. Repeat `hotpool run`."] * bool(ids)

    def changes(self) -> list[str]:
        """Warnings for a command that uses all of the run's videos."""
        return [*self.input_changes, *self.replaced(self.videos), *self.misread()]

    def misread(self) -> list[str]:
        """A warning, if a run of the first release still holds features that were wrong."""
        names = []
        for name in () if self.listed_at else self.models.keys() & self.steps.keys():
            # Stored features can be read without their model.
            with suppress(InputError, OSError):
                marks = {correction.mark for correction in self.steps[name].corrections()}
                names += [name] * (not marks <= set(self.models[name]))
        cause = "features come from an earlier hotpool, which misread the model"
        return [f"{self.folder}: its {n} {cause}. Repeat `hotpool run`." for n in sorted(names)]

    def scope(self, name: str) -> Scope:
        return self.scopes[self.steps[name].stage]

    def shared_steps(self) -> list[str]:
        """The steps whose results lie in a shared cache."""
        return [name for name in self.steps if self.shared_cache and self.scope(name) == "video"]

    def needed(self) -> list[str]:
        """The steps that the report needs."""
        return [name for name in steps_until(self.steps) if name != REPORT]

    def folds_of(self, name: str) -> list[str | None]:
        return list(self.folds) if self.scope(name) == "fold" else [None]

    def fingerprint(self) -> str:
        """A hash of every setting, video, id, label and fold that a result depends on."""
        parts = [
            [self.lineage[name].settings_hash for name in self.needed()],
            [(v.id, v.label, v.group, v.start_seconds, v.end_seconds) for v in self.videos],
            [[self.checksums.get(p or "") for p in (v.path, v.boxes)] for v in self.videos],
            self.folds,
            list(self.failures()),
        ]
        parts += [(v.id, timing) for v in self.videos if (timing := keys.timing(v))]
        return digest(parts + sorted(file for file, is_new in self.reread.items() if is_new))

    def provenance(self, name: str) -> dict[str, Any]:
        """What made a step's results: itself and each step that it reads."""
        names = with_inputs(self.steps, {name, *self.steps[name].derives_from()})
        *inputs, own = (keys.identity(self, self.steps[other]) for other in names)
        return {**own, "inputs": inputs}

    def place(self, name: str) -> Path:
        """The step's folder inside a cache."""
        return Path(self.steps[name].stage, self.lineage[name].settings_hash)

    def cache_of(self, name: str) -> StepCache:
        return self.caches[name]

    @cached_property
    def caches(self) -> dict[str, StepCache]:
        """Each step's cache. Fits are never shared: two runs making one at once might differ."""
        found = {}
        for name in self.steps:
            shared = self.shared_cache if self.scope(name) == "video" else None
            folder = Path(shared or self.folder / "cache", self.place(name))
            if folder not in self._caches:
                lost = given_up.keys(self, name) if shared else ()
                self._caches[folder] = StepCache(folder, bool(shared), lost)
            found[name] = self._caches[folder]
        return found

    def key(self, name: str, video: Video, fold: str | None = None) -> str:
        lineage = self.lineage[name]
        content = keys.content(self, video, lineage)
        fits = [self.fit_key(fit, fold) for fit in lineage.fits]
        return text_digest(" ".join([lineage.settings_hash, content, *fits]))

    def examples(self, name: str, fold: str | None) -> Examples:
        """The roles and videos that a fit sees, in an order that their names cannot change.

        A fit that is not supervised sees no labels or groups. Others see groups as numbers.
        """
        assert fold is not None
        step, lineage, roles = self.steps[name], self.lineage[name], self.folds[fold]
        seen = [v for v in step.select(self, fold, self.videos) if not self.failure(v, name, fold)]
        seen.sort(key=lambda v: (keys.content(self, v, lineage), v.label or ""))
        if not step.supervised:
            return [(roles[v.id], replace(v, label="", group=None)) for v in seen]
        groups = {g: str(n) for n, g in enumerate(dict.fromkeys(v.group for v in seen)) if g}
        return [(roles[v.id], replace(v, group=groups.get(v.group or ""))) for v in seen]

    def fit_key(self, name: str, fold: str | None) -> str:
        if (name, fold) not in self._fit_keys:
            lineage = self.lineage[name]
            seen = self.examples(name, fold)
            examples = [
                (role, keys.content(self, v, lineage), v.label, v.group) for role, v in seen
            ]
            fits = [self.fit_key(fit, fold) for fit in lineage.fits]
            mark = ["regrouped"] if fold and self._is_regrouped(name, fold, seen) else []
            self._fit_keys[name, fold] = digest([lineage.settings_hash, fits, examples, *mark])
        return self._fit_keys[name, fold]

    def _is_regrouped(self, name: str, fold: str, examples: Examples) -> bool:
        """Whether the fit's validation groups differ from those that `was_divided` would give.

        The groups depend on whether the fold divides a recording, and so on its test videos, which
        are in no key. So `fit_key` marks such a fit, but released keys must go unmarked.
        """
        if not self.steps[name].reads_groups() or self.was_divided in (None, self.is_divided(fold)):
            return False
        return self._groups(name, examples, True) != self._groups(name, examples, False)

    def _groups(self, name: str, examples: Examples, is_divided: bool) -> list[str | None]:
        trained = [video for _, video in examples]
        if not self.steps[name].supervised:
            return [None] * len(trained)
        return validation_groups(trained, is_divided, self.checksums, task_of(self.settings))

    def is_divided(self, fold: str) -> bool:
        return divides_a_recording(self.videos, self.folds[fold], self.checksums)

    @cached_property
    def _fit_keys(self) -> dict[tuple[str, str | None], str]:
        return {}

    def is_settled(self, name: str, key: str) -> bool:
        return self.cache_of(name).is_settled(key)

    def failure(self, video: Video, name: str, fold: str | None = None) -> Failure | None:
        """Why a step has no result for this video: its own failure, or one before it."""
        if video.id in self.unopened:
            return Failure("decode", self.unopened[video.id])
        for other in self.lineage[name].video_steps:
            failures = self.cache_of(other).failures
            if failures and (outcome := failures.get(self.key(other, video, fold))):
                return Failure(self.steps[other].stage, str(outcome.error), outcome.transient)
        return None

    def failures(self) -> dict[str, Failure]:
        """By id, every video that some needed step failed on."""
        found: dict[str, Failure] = {}
        for name in self.needed():
            if self.cache_of(name).failures or (self.unopened and not found):
                for fold in self.folds_of(name):
                    for video in self.members(fold):
                        if failure := self.failure(video, name, fold):
                            found.setdefault(video.id, failure)
        return found

    def doubts(self, name: str) -> Iterator[tuple[Video, str]]:
        """A step's warnings about the results that it has."""
        step, cache = self.steps[name], self.cache_of(name)
        for fold in self.folds_of(name) if step.warns else ():
            for video in self.members(fold):
                place = self.locate(name, video, fold)
                if place and (step.warns_anew or cache.packed[place[1]].outcome.may_warn):
                    for cause in step.warnings(video, self.result(name, video, fold)):
                        yield video, cause

    def video_warnings(self) -> dict[str, list[str]]:
        """By id, why a video may not have been read as its user expects."""
        found: dict[str, list[str]] = {}
        for name in self.steps:
            for video, cause in self.doubts(name):
                found.setdefault(video.id, []).append(cause)
        # These depend on the labels, which a stored result knows nothing of.
        for video in self.videos if task_of(self.settings).rows_are_bouts else ():
            # A video that is not decoded yet, or cannot be, is named elsewhere.
            with suppress(InputError, VideoError):
                for cause in unseen_bouts(video, self.result("decode", video), self.settings):
                    found.setdefault(video.id, []).append(cause)
        return {name: list(dict.fromkeys(causes)) for name, causes in found.items()}

    def warnings(self) -> list[str]:
        """All that the run's user should know, in whole sentences."""
        lost = [f"Without the videos that failed, {loss}." for loss in self.losses(self.failures())]
        return [*self.warnings_about_input(), *lost, *self.result_warnings()]

    def losses(self, failed: Collection[str]) -> list[str]:
        """What the folds cannot learn or score, only because the videos with these ids failed."""
        if not failed:
            return []
        task = task_of(self.settings)
        anyway = set(wanting(self.videos, self.folds, task))
        return [w for w in wanting(self.videos, self.folds, task, failed) if w not in anyway]

    def result_warnings(self) -> list[str]:
        """Warnings about the model and then about the videos, since a long list is cut short."""
        fitted = (fold for fold in self.folds if self.cache_of(HEAD).find(self.fit_key(HEAD, fold)))
        of_folds = {fold: self.fit_warnings(fold) for fold in fitted}
        of_model = [*warnings.by_cause(of_folds), *(score_warnings(self) if of_folds else ())]
        return [*of_model, *warnings.by_cause(self.video_warnings())]

    def fit_warnings(self, fold: str | None) -> list[str]:
        """The warnings about a fold's head, and about the fits that it rests on."""
        found = []
        for name in self.lineage[CLASSIFY].fits:
            # `status` must still work on a run with a damaged or a lost fit.
            with suppress(InputError):
                found += self.steps[name].fit_warnings(self.fit(name, fold))
        return found

    def locate(self, name: str, video: Video, fold: str | None = None) -> tuple[Path, str] | None:
        """The pack and the key of a finished result."""
        if video.id in self.unopened:
            return None
        key = self.key(name, video, fold)
        pack = self.cache_of(name).find(key)
        return (pack, key) if pack else None

    def result(self, name: str, video: Video, fold: str | None = None) -> Result:
        if place := self.locate(name, video, fold):
            return self._read(name, place[1])
        self.refuse_damage(name)
        failure = self.failure(video, name, fold)
        why = failure.cause if failure else "not computed yet; finish the run first"
        raise InputError(f"{self.folder}: no {name} result for {video.id} ({why})")

    def fit(self, name: str, fold: str | None) -> Result:
        key = self.fit_key(name, fold)
        if self.cache_of(name).find(key) is None:
            self.refuse_damage(name)
            raise InputError(f"{self.folder}: {name} of {fold} is not fitted; finish the run first")
        stored = self._read(name, key)
        if UnstoredFit.MARK not in stored:
            return stored
        return UnstoredFit(stored, lambda: self.examples_by_role(name, fold)["train"])

    def _read(self, name: str, key: str) -> Result:
        try:
            return self.cache_of(name).read(key)
        except FileNotFoundError as error:
            raise InputError(
                f"{error.filename}: was removed after {self.folder} was opened, as by `hotpool "
                "clean`. Open or start the run again"
            ) from None

    def examples_by_role(self, name: str, fold: str | None) -> dict[str, list[Example]]:
        roles: dict[str, list[Example]] = {"train": [], "val": []}
        assert fold is not None
        examples = self.examples(name, fold)
        groups = self._groups(name, examples, self.is_divided(fold))
        for (role, video), group in zip(examples, groups, strict=True):
            roles[role].append(Example(video.label or "", group, self.inputs(name, video, fold)))
        return roles

    def refuse_damage(self, name: str) -> None:
        """Raise `DamagedFile` if this step, or any step that it reads, has a damaged pack.

        Such a pack hides its results and failures, and so changes the keys of later fits.
        """
        self.require_cache()
        for other in with_inputs(self.steps, {name}):
            self.cache_of(other).refuse_damage()

    def fits(self, name: str, fold: str | None) -> dict[str, Result]:
        """The fits that a step reads."""
        names = [n for n in self.steps[name].inputs() if not self.steps[n].per_video]
        return {n: self.fit(n, fold) for n in names}

    def inputs(self, name: str, video: Video, fold: str | None) -> "CachedInputs":
        """The results for one video that a step reads."""
        names = [n for n in self.steps[name].inputs() if self.steps[n].per_video]
        return CachedInputs(self, names, video, fold)


@dataclass(frozen=True, eq=False)
class CachedInputs(Mapping[str, Result]):
    """Opens a result at each use, so that a fit can hold one of these for every video."""

    run: Run
    names: list[str]
    video: Video
    fold: str | None

    def __getitem__(self, name: str) -> Result:
        if name not in self.names:
            raise KeyError(name)
        return self.run.result(name, self.video, self.fold)

    def __contains__(self, name: object) -> bool:
        return name in self.names

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)
