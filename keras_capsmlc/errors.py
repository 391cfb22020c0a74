"""The errors that a user can act on, as opposed to faults in the package."""

from typing import Any


class InputError(ValueError):
    """A file, folder or setting cannot be used. The message names it and the cause.

    The command line prints the message alone, with no traceback.

    Example:

    >>> isinstance(InputError("books.csv, line 7: no label."), ValueError)
    True
    """


class TrainingStopped(RuntimeError):
    """Ctrl-C, or a loss that is not a number, ended training early.

    Args:
        model: The best model so far, calibrated and ready to use. It is kept as `model`.
        cause: What ended training. The attribute `interrupted` says whether that was Ctrl-C.

    Example:

    >>> TrainingStopped(None, KeyboardInterrupt()).interrupted
    True
    """

    def __init__(self, model: Any, cause: BaseException) -> None:
        self.model, self.interrupted = model, isinstance(cause, KeyboardInterrupt)
        super().__init__("Training was interrupted." if self.interrupted else str(cause))

    def __reduce__(self) -> tuple[type, tuple[None, BaseException]]:
        # A worker process reports the cause. The model stays with that process's classifier.
        cause = KeyboardInterrupt() if self.interrupted else Exception(self.args[0])
        return type(self), (None, cause)
