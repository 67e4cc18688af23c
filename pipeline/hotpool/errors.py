"""The errors that users see as a message, without a traceback."""


class InputError(Exception):
    """A file or setting that the user must correct. The message names it, and the cause."""


class VideoError(Exception):
    """One video cannot be used; the others go on. The message is the cause, without the name.

    A `transient` failure may not be the file's fault (a time-out, a crash, a permission), so
    the next run tries the video again.
    """

    def __init__(self, cause: str, transient: bool = False) -> None:
        super().__init__(cause)
        self.transient = transient
