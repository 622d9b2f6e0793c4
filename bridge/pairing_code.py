"""The six-digit code, and the limit on guessing it."""

import hmac
import secrets

GUESSES_PER_CODE = 5
_FIRST_DELAY, _LONGEST_DELAY = 0.5, 4.0


class PairingCode:
    def __init__(self) -> None:
        self.digits = ""
        # Seconds that each attempt has to wait. Attempts are handled one at a time.
        self.delay = 0.0
        self._wrong_guesses: list[str] = []
        self.replace()

    def replace(self) -> None:
        old = self.digits
        while self.digits == old:
            self.digits = f"{secrets.randbelow(1_000_000):06}"
        self._wrong_guesses.clear()

    def try_code(self, guess: str, *, repeats_count: bool) -> bool:
        """After a restart, a window of HTTP requests can bring the old code five times. That counts as one guess."""
        if same_code(guess, self.digits):
            self.delay = 0
            return True
        if repeats_count or guess not in self._wrong_guesses:
            self._wrong_guesses.append(guess)
        if len(self._wrong_guesses) >= GUESSES_PER_CODE:
            self.replace()
            self.delay = min(_LONGEST_DELAY, self.delay * 2 or _FIRST_DELAY)
        return False


def same_code(one: str | None, other: str | None) -> bool:
    if one is None or other is None:
        return False
    return hmac.compare_digest(one.encode(errors="replace"), other.encode(errors="replace"))
