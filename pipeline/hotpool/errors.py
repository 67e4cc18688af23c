"""The errors that users see as a message, without a traceback."""


class InputError(Exception):
    """A file or setting that the user must correct. The message names it, and the cause."""


class DamagedFile(InputError):
    """A cached file that is not as it was written."""

    def __init__(self, path: object) -> None:
        super().__init__(
            f"{path}: damaged (truncated or altered). Run `hotpool run` again as before, and it"
            " computes what this file held"
        )


class VideoError(Exception):
    """One video cannot be used; the others go on. The message is the cause, without the name.

    A `transient` failure may not be the file's fault (a time-out, a crash, a permission), so
    the next run tries the video again.
    """

    def __init__(self, cause: str, transient: bool = False) -> None:
        super().__init__(cause)
        self.transient = transient


def first_line(error: Exception) -> str:
    """The first line of another library's error. The rest is often advice on debugging."""
    return str(error).strip().partition("\n")[0]
