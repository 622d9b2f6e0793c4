"""Expected failures. Each message names the cause and the next step.

MoorageError
├── InputError         a file or an argument cannot be used
├── NotFoundError      nothing, or more than one thing, has that name
├── StorageError       the archive or the disk refuses
├── ReceiverError      the receiver cannot start, be reached, or do that
├── MissingExtraError  an optional part is not installed
└── SessionError       a prompt cannot be sent or its answer collected; in sessions/errors.py
"""


class MoorageError(Exception):
    """A failure that users meet in normal use. `code` is stable; the message is for people."""

    stage = "internal"
    retry_hint = "report"

    def __init__(self, code: str, message: str, *, stage: str | None = None, retry_hint: str | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.stage = stage or self.stage
        self.retry_hint = retry_hint or self.retry_hint

    def to_json(self) -> dict[str, object]:
        error = {"errorCode": self.code, "stage": self.stage, "message": self.message, "retryHint": self.retry_hint}
        return {"ok": False, "status": "error", "error": {**error, **self.details()}}

    def details(self) -> dict[str, object]:
        """Further keys for the JSON form."""
        return {}


class InputError(MoorageError):
    stage = "input"
    retry_hint = "fix-input"


class NotFoundError(MoorageError):
    stage = "lookup"
    retry_hint = "list-first"


class StorageError(MoorageError):
    stage = "storage"
    retry_hint = "fix-and-retry"


class ReceiverError(MoorageError):
    stage = "receiver"
    retry_hint = "check-serve"


class MissingExtraError(MoorageError):
    stage = "set-up"
    retry_hint = "install-extra"

    def __init__(self, feature: str, extra: str) -> None:
        # No command is named, since it depends on the installer and on where moorage came from.
        message = (
            f"{feature} needs the `{extra}` extra. "
            f"Install moorage again the way you did before, with `{extra}` among the extras in moorage[…]."
        )
        super().__init__("extra.missing", message)


def out_of_memory() -> StorageError:
    message = "There is not enough memory. What was stored so far is intact. Free some and run the command again."
    return StorageError("memory.exhausted", message, retry_hint="free-memory")
