"""Search as docs/searching.md words it, by scanning. It shares no code with the product, and knows few characters."""

import string
from functools import cache
from typing import NamedTuple

SAME_AS = {
    "é": "e", "É": "e", "\u0301": "", "ß": "ss", "Đ": "d", "ẵ": "a", "Ａ": "a", "＋": "+", "₂": "2", "œ": "oe",
    "Σ": "σ", "ς": "σ", "ό": "ο", "Ё": "е", "ё": "е", "ｶ": "カ", "\u200d": "", "🏽": "", "’": "'", "。": " ", "—": " ",
}  # fmt: skip
UNSPACED = "数据库カ한กข"
SYMBOLS = "🙂€→"
_LATIN = tuple(string.ascii_lowercase + string.digits)
_LETTERS = (*_LATIN, "σ", "ο", "е")


class Unit(NamedTuple):
    kind: str
    text: str
    touches_previous: bool


@cache
def units(text):
    text = "".join(SAME_AS.get(character, character.lower()) for character in text)
    found, at, previous_end = [], 0, None
    while at < len(text):
        kind, end = _unit_at(text, at)
        if kind:
            found.append(Unit(kind, text[at:end], previous_end == at))
            previous_end = end
        at = end
    return found


def _unit_at(text, at):
    character, end = text[at], at + 1
    if character in UNSPACED:
        return "unspaced", end
    if character in SYMBOLS:
        return "sign", end
    if character in _LETTERS:
        while text[end : end + 1] in _LETTERS:
            end += 1
        return "word", end
    while character != "!" and text[end : end + 1] == character:
        end += 1
    before, after, repeated = text[at - 1 : at], text[end : end + 1], end - at > 1
    opens_a_word = after in _LATIN and before not in (*_LETTERS, *UNSPACED)
    counts = {
        ".": not repeated and after in _LATIN,
        "-": repeated or after == ">" or before == "<" or opens_a_word,
        ":": repeated or after == "=",
        "!": after == "=",
    }.get(character, character in "_+#@$%&/\\=<>|~^")
    return "sign" if counts else None, end


def holds(text, term, prefix):
    there, wanted = units(text), units(term)

    def fits(start, number):
        one, other = there[start + number], wanted[number]
        may_go_on = prefix and number == len(wanted) - 1
        if not (one.text.startswith(other.text) if may_go_on else one.text == other.text):
            return False
        spacing_is_free = number == 0 or {wanted[number - 1].kind, other.kind} == {"word", "unspaced"}
        return spacing_is_free or one.touches_previous == other.touches_previous

    starts = range(len(there) - len(wanted) + 1)
    return any(all(fits(start, number) for number in range(len(wanted))) for start in starts)


def matches(texts, groups, excluded):
    """`groups` and `excluded` hold (text, is a prefix) pairs."""

    def is_there(term):
        return any(holds(text, *term) for text in texts)

    return all(any(map(is_there, group)) for group in groups) and not any(map(is_there, excluded))
