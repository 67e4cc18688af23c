"""The host's memory that a job needs to feed a GPU with frames."""

from hotpool.steps.base import VideoStep

# An assumption, not a measurement: CUDA's libraries and its compiler.
CUDA_MB = 1000
# A decoder's process, the slots that it fills, and about 200 MB of pinned frames.
VIDEO_MB = 400


def feeding_mb(step: VideoStep) -> int:
    """The memory that the step's job on a cluster needs beyond that of a job with no GPU."""
    machine = step.machine(step.settings.device, step.settings.cluster.threads)
    return CUDA_MB + VIDEO_MB * step.videos_at_once(machine) if machine.device == "cuda" else 0
