"""How long work tells its caller where it stands."""

from collections.abc import Callable

# Called with (done, total), in any unit. It may raise to stop the work.
Progress = Callable[[int, int], None]


def no_progress(done: int, total: int) -> None:
    """For callers that show none."""
