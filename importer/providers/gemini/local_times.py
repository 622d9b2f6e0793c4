"""Reads the times of Takeout's HTML, which are in the account's language and time zone."""

import re
import unicodedata
from datetime import UTC, datetime

# How the name of each month starts, without accents, in the languages that do not write it as a number.
_MONTHS = (
    "jan ene gen ian sty oca янв січ ιαν",
    "feb fev lut sub фев лют φεβ",
    "mar mrt maa мар бер μαρ",
    "apr abr avr kwi nis апр кві απρ",
    "may mai mag mei maj мая маи тра μαι",
    "jun juin giu iun cze haz июн чер ιουν",
    "jul juil lug iul lip tem июл лип ιουλ",
    "aug ago aou agu agt sie авг сер αυγ",
    "sep set wrz eyl sze сен вер σεπ",
    "oct okt ott out paz eki окт жов οκτ",
    "nov noi lis kas ноя лис νοε",
    "dec dic dez des gru ara дек гру δεκ",
)
# Hours east of UTC. Other zones are written as an offset. CST and IST have several meanings, of which these are the
# most common; a wrong guess shifts the time, and the entry still merges with its copy from the JSON.
_ZONES = {
    name: hours
    for hours, names in {
        -10: "HST",
        -9: "AKST",
        -8: "PST AKDT",
        -7: "PDT MST",
        -6: "MDT CST",
        -5: "CDT EST COT PET",
        -4: "EDT AST CLT",
        -3.5: "NST",
        -3: "ADT BRT ART CLST",
        -2.5: "NDT",
        0: "UTC GMT WET",
        1: "CET MEZ BST WEST WAT",
        2: "CEST MESZ EET OEZ SAST CAT",
        3: "EEST OESZ MSK TRT EAT IDT",
        4: "GST",
        5: "PKT",
        5.5: "IST",
        7: "WIB ICT",
        8: "SGT HKT AWST PHT MYT WITA",
        9: "JST KST WIT",
        9.5: "ACST",
        10: "AEST",
        10.5: "ACDT",
        11: "AEDT",
        12: "NZST",
        13: "NZDT",
    }.items()
    for name in names.split()
}
_LONGEST = 64
# The dotted form must not match a date such as 02.09.26.
_CLOCK = re.compile(r"(?<![\d.])(\d\d?)([:.])(\d\d)\2(\d\d)(?!\d)")
_YEAR = re.compile(r"(?<!\d)2\d\d\d(?!\d)")
_OFFSET = re.compile(r"(?:GMT|UTC)\s?([-+−])(\d\d?)(?::?(\d\d))?")
_ZONE_NAME = re.compile(r"\b[A-Z]{3,5}\b")
_AFTERNOON = re.compile(r"(?<![a-z])p\.?\s?m\b|下午|晚上|中午|午後|오후|μ\.μ\.|(?<!\w)م(?!\w)", re.IGNORECASE)
_MORNING = re.compile(r"(?<![a-z])a\.?\s?m\b|上午|凌晨|清晨|午前|오전|π\.μ\.|(?<!\w)ص(?!\w)", re.IGNORECASE)


def looks_like_a_time(line: str) -> bool:
    return len(line) <= _LONGEST and bool(_CLOCK.search(line) and _YEAR.search(line))


def read_local_time(line: str) -> tuple[float | None, str]:
    """Epoch seconds, or None. If the zone is not known, it is taken as UTC, and the second value is its name."""
    clock = _CLOCK.search(line)
    if clock is None:
        return None, ""
    hour, minute, second = int(clock[1]), int(clock[3]), int(clock[4])
    date = f"{line[: clock.start()]} {line[clock.end() :]}"
    if _AFTERNOON.search(date) or _MORNING.search(date):
        hour = hour % 12 + 12 * bool(_AFTERNOON.search(date))
    hours_east, unknown_zone = _zone(line[clock.end() :])
    try:
        year, month, day = _date(_OFFSET.sub("", date))
        local = datetime(year, month, day, hour, minute, second, tzinfo=UTC)
    except ValueError:
        return None, ""
    return local.timestamp() - hours_east * 3600, unknown_zone


def _zone(text: str) -> tuple[float, str]:
    if offset := _OFFSET.search(text):
        return (1 if offset[1] == "+" else -1) * (int(offset[2]) + int(offset[3] or 0) / 60), ""
    name = next(iter(_ZONE_NAME.findall(text)), "UTC")
    return (_ZONES[name], "") if name in _ZONES else (0, name)


def _date(text: str) -> tuple[int, int, int]:
    """Raises ValueError. A date in numbers has its month in the middle, since the US form names the month."""
    numbers = [int(number) for number in re.findall(r"\d+", text)]
    if len(numbers) == 2:
        numbers.insert(1, _month(text))
    first, month, last = numbers
    year, day = (first, last) if first > 31 else (last, first)
    return year, month, day


def _month(text: str) -> int:
    # Croatian has a dot after the day, and these two names mean other months than in Polish.
    if re.search(r"\d\.\s+li[ps]", text):
        raise ValueError("a Croatian month")
    plain = "".join(one for one in unicodedata.normalize("NFD", text.lower()) if not unicodedata.combining(one))
    for word in re.findall(r"[^\W\d]+", plain):
        for number, starts in enumerate(_MONTHS, 1):
            if word.startswith(tuple(starts.split())):
                return number
    raise ValueError("no month")
