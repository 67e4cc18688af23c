"""The `train` stage: fit the head on cached descriptors, and predict each video's target."""

from typing import TYPE_CHECKING, Any

import numpy as np

from hotpool.datasets.catalog import Video
from hotpool.errors import VideoError
from hotpool.plugins import Plugin
from hotpool.settings import Settings
from hotpool.steps import timeline
from hotpool.steps.base import (
    Compute,
    Cost,
    FitStep,
    Inputs,
    Machine,
    Step,
    Training,
    VideoStep,
    Workload,
)
from hotpool.steps.estimator import (
    estimator_identity,
    fit_estimator,
    head_plugins,
    is_estimator,
    load_plugin_head,
)
from hotpool.steps.head_checks import (
    finite_head,
    overlooked_classes,
    remedies,
    unlearned_classes,
    unsolved_ridge,
)
from hotpool.steps.head_input import (
    adam_identity,
    held_out_groups,
    hidden_units,
    labelled_samples,
    part_inputs,
    part_reader,
    part_weights,
)
from hotpool.steps.learning_costs import LearningCosts
from hotpool.steps.parts import (
    chooses_parts,
    fit_parts,
    parts_identity,
    parts_inputs,
    parts_memory_mb,
    parts_reader,
)
from hotpool.store.result import Arrays, Result
from hotpool.tasks import pooled_task, task_of

if TYPE_CHECKING:
    from torch import Tensor

    from hotpool.learning.epochs import Solver
    from hotpool.learning.samples import Samples

# A run warns if Adam's training loss falls by less than this share from first epoch to last.
LEAST_FALL = 0.1
# Knowing the classes' sizes should help a head. If that costs it this many held-out videos, and
# this share of them, the loss is not chance, and the run warns.
FEWEST_LOST, LEAST_LOST_SHARE = 4, 0.1


class FitHead(FitStep):
    name = "head"
    stage = "train"

    def inputs(self) -> tuple[str, ...]:
        return part_inputs(self.settings, part_weights(self.settings))

    def identity(self) -> dict[str, Any]:
        head = self.settings.head
        identity: dict[str, Any] = {"weights": part_weights(self.settings), "solver": head.solver}
        identity |= pooled_task(self.settings).identity()
        if is_estimator(self.settings):
            return identity | estimator_identity(self.settings)
        if head.solver == "adam":
            identity |= adam_identity(self.settings)
            return identity | {"epochs": head.epochs, "learning_rate": head.learning_rate}
        identity |= head.model_dump(include={"epochs", "batch_size", "c", "balanced"})
        return identity | {"seed": self.settings.seed}

    def plugins(self) -> list[Plugin]:
        return head_plugins(self.settings)

    def reads_groups(self) -> bool:
        return self.settings.head.solver != "adam"

    def uses_gpu(self) -> bool:
        return not is_estimator(self.settings)

    def memory_mb(self) -> int:
        return 2000 + self.settings.head.memory_mb

    def cost(self, video: Workload, device: str) -> Cost:
        return LearningCosts(self.settings, video, device).head()

    def fit(self, training: Training, machine: Machine) -> Arrays:
        import torch

        from hotpool.learning.epochs import run_epochs
        from hotpool.learning.head import Head
        from hotpool.learning.progress import Progress, as_arrays
        from hotpool.learning.recall import training_recall
        from hotpool.learning.ridge import Ridge

        settings, head = self.settings, self.settings.head
        read = part_reader(settings, part_weights(settings))
        coding, train, validation = labelled_samples(training, read, settings)
        loss = pooled_task(settings).loss()
        class_weights = loss.class_weights(train, coding.outputs, head.balanced).to(machine.device)
        if is_estimator(settings):
            fit = {**coding.arrays, **fit_estimator(settings, train, class_weights)}
        else:
            solver = self._solver(train, held_out_groups(training.train, settings), class_weights)
            progress = Progress(training.checkpoint.load(), training.checkpoint.save)
            curves = run_epochs(solver, validation, head.epochs, settings.seed, progress)
            fit = {**coding.arrays, **as_arrays(solver.model.state_dict()), **curves}
            if isinstance(solver, Ridge):
                fit["unsolved_share"] = np.array(solver.unsolved_share())
                if train.labels.ndim == 1:
                    fit["lost_to_shares"] = np.array([solver.lost_to_shares(), len(train)])
                    fit["is_overlooked"] = np.array(solver.overlooked_classes())
        if "classes" in fit and not self.plugins():
            model = Head.from_arrays(fit)
            fit["training_recall"] = training_recall(
                lambda places: model(torch.stack([train[place] for place in places])),
                train.labels,
                coding.outputs,
            )
        return fit

    def fit_warnings(self, fit: Result) -> list[str]:
        is_adam = self.settings.head.solver == "adam"
        if is_adam and len(loss := fit["loss"]) > 1 and not loss[-1] < (1 - LEAST_FALL) * loss[0]:
            return [
                f"the head's training loss fell by less than {LEAST_FALL:.0%}, so it may have "
                "learned little. Raise head.learning_rate, head.epochs or head.descriptor_weight, "
                "or set head.solver=parts"
            ]
        if self.settings.head.solver == "ridge" and self.settings.head.epochs == 1:
            return [
                "ridge calibrates on what it has learned so far, so after one epoch the "
                "probabilities and thresholds are poor. Raise head.epochs"
            ]
        if unsolved := unsolved_ridge(
            fit, "Raise head.epochs, lower head.c or set head.solver=parts"
        ):
            return unsolved
        of_solver = [f"a higher {'head.epochs' if is_adam else 'head.c'}", "head.solver=parts"]
        if self.plugins():
            of_solver = ["head.solver=ridge"]
        lost, count = fit.get("lost_to_shares", (0, 1))
        if lost >= max(FEWEST_LOST, LEAST_LOST_SHARE * count):
            return [
                f"the head favours the larger classes so much that it loses {lost:,} of {count:,} "
                f"training videos in cross-validation. {remedies(self.settings, of_solver)}"
            ]
        return unlearned_classes(fit, self.settings, of_solver) or overlooked_classes(fit)

    def _solver(
        self, train: "Samples[Tensor]", groups: list[str | None], class_weights: "Tensor"
    ) -> "Solver[Tensor]":
        import torch

        from hotpool.learning.adam import Adam
        from hotpool.learning.head import Head
        from hotpool.learning.ridge import Ridge

        head, device = self.settings.head, class_weights.device
        loss = pooled_task(self.settings).loss()
        if head.solver == "ridge":
            return Ridge(train, groups, class_weights, 1 / head.c, head.batch_size, loss)
        torch.manual_seed(self.settings.seed)
        model = Head(len(train[0]), len(class_weights), hidden_units(self.settings)).to(device)
        return Adam(
            model,
            lambda vectors: [model(torch.stack(vectors).to(device))],
            train,
            class_weights,
            head.learning_rate,
            head.halve_every,
            head.batch_size,
            loss,
        )


class FitParts(FitStep):
    """The head, where it chooses its parts."""

    name = "head"
    stage = "train"

    def inputs(self) -> tuple[str, ...]:
        return parts_inputs(self.settings)

    def identity(self) -> dict[str, Any]:
        return parts_identity(self.settings) | pooled_task(self.settings).identity()

    def reads_groups(self) -> bool:
        return True

    def memory_mb(self) -> int:
        return 2000 + self.settings.head.memory_mb + parts_memory_mb(self.settings)

    def cost(self, video: Workload, device: str) -> Cost:
        return LearningCosts(self.settings, video, device).parts()

    def fit(self, training: Training, machine: Machine) -> Arrays:
        return finite_head(lambda: fit_parts(self.settings, training))

    def fit_warnings(self, fit: Result) -> list[str]:
        unsolved = unsolved_ridge(fit, "Raise head.sample to the number of training videos")
        return unsolved or unlearned_classes(fit, self.settings, ["more videos of each class"])


class Classify(VideoStep):
    name = "classify"
    stage = "train"

    def inputs(self) -> tuple[str, ...]:
        return (*_head(self.settings).inputs(), "head")

    def identity(self) -> dict[str, Any]:
        return {}

    def cost(self, video: Workload, device: str) -> Cost:
        return LearningCosts(self.settings, video, device).classify()

    def load(self, fits: Inputs, machine: Machine) -> Compute:
        from hotpool.learning.head import Head

        if chooses_parts(self.settings):
            read = parts_reader(self.settings, fits["head"])
        else:
            read = part_reader(self.settings, part_weights(self.settings))
        if head_plugins(self.settings):
            predict = load_plugin_head(self.settings, fits["head"], read)
            return lambda video, inputs: {"probabilities": predict(inputs)}
        task, model = pooled_task(self.settings), Head.from_arrays(fits["head"])

        def compute(video: Video, inputs: Inputs) -> Arrays:
            if not (logits := model(read(inputs))).isfinite().all():
                raise VideoError("its features are too large for the head, which gives no number")
            return task.result(logits, fits["head"])

        return compute


def _head(settings: Settings) -> FitStep:
    return FitParts(settings) if chooses_parts(settings) else FitHead(settings)


def steps(settings: Settings) -> list[Step]:
    if task_of(settings).rows_are_bouts:
        return timeline.steps(settings)
    pooled_task(settings).check_solver()
    return [_head(settings), Classify(settings)]
