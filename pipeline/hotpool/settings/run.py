"""Settings for splitting the data and for running jobs."""

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from hotpool.settings.section import Section


class SplitSettings(Section):
    folds: PositiveInt = 1
    """Folds to make when the input has none. With more than one, each video is tested once."""
    test_fraction: float = Field(0.3, gt=0, lt=1)
    """Share of test videos in a single fold."""
    validation_fraction: float = Field(0.3, gt=0, lt=1)
    """Share of the training videos that `hotpool compare` validates on."""


class FailureSettings(Section):
    fraction: float = Field(0.5, ge=0, le=1)
    """The run stops when more than this share of the videos fail."""
    tolerated: NonNegativeInt = 10
    """This many failures never stop the run, unless no video is left."""


class JobSettings(Section):
    minutes: PositiveFloat = 20.0
    """Estimated work in one job."""
    most: PositiveInt = 500
    """Most jobs for one stage. Beyond it, jobs grow longer."""
    piece_seconds: PositiveFloat = 120.0
    """Flow and backbones take a long video in pieces of about this length."""


class ClusterSettings(Section):
    partition: str | None = Field(None, coerce_numbers_to_str=True)
    """Slurm partition."""
    gpu_partition: str | None = Field(None, coerce_numbers_to_str=True)
    """Partition for the jobs that hold a GPU, if it is another."""
    account: str | None = Field(None, coerce_numbers_to_str=True)
    """Slurm account."""
    threads: PositiveInt = 4
    """Cores for each job."""
