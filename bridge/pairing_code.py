"""The six-digit code, and the limit on guessing it."""

import hmac
import secrets

GUESSES_PER_CODE = 5
_FIRST_DELAY, _LONGEST_DELAY = 0.5, 4.0


class PairingCode:
    def __init__(self) -> None:
        self.digits = ""
        # Seconds that each try has to wait, one try after another.
        self.delay = 0.0
        self._wrong_guesses = 0
        self.replace()

    def replace(self) -> None:
        old = self.digits
        while self.digits == old:
            self.digits = f"{secrets.randbelow(1_000_000):06}"
        self._wrong_guesses = 0

    def try_code(self, guess: str) -> bool:
        if same_code(guess, self.digits):
            self.delay = 0
            return True
        self._wrong_guesses += 1
        if self._wrong_guesses >= GUESSES_PER_CODE:
            self.replace()
            self.delay = min(_LONGEST_DELAY, self.delay * 2 or _FIRST_DELAY)
        return False


def same_code(one: str | None, other: str | None) -> bool:
    return one is not None and other is not None and hmac.compare_digest(one.encode(), other.encode())
