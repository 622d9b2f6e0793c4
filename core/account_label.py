"""The name that a user gives to one of their accounts, such as "work"."""

from moorage.core.errors import InputError
from moorage.core.sanitising import one_line

LONGEST_LABEL = 100


def account_label(typed: str) -> str:
    label = " ".join(typed.split())
    if not label or one_line(label, LONGEST_LABEL) != label:
        message = f"An account label is 1 to {LONGEST_LABEL} printable characters. Give one such as personal or work."
        raise InputError("account.bad-label", message)
    return label
