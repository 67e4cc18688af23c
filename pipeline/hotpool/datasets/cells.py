"""What the text of one cell means. A `ValueError` gives the cause and the remedy."""

import math
import re
import unicodedata
from collections.abc import Collection, Iterator
from decimal import Decimal
from fractions import Fraction

from hotpool.datasets.catalog import ROLES, Role, first_few

# Kinetics-700 says `validate`.
ROLE_WORDS: dict[str, Role] = {**ROLES, "validate": "val"}
MAX_FRAME = 10**12
# The limit on a label's size, low enough that the label's square is still finite.
MAX_NUMBER = 1e100
# A point is suspected of marking thousands only in this many numbers or more, since fewer may all
# have three decimals by chance.
FEWEST_POINTS = 3
# It also takes this many whole numbers for each number with a point, since a few may have been
# typed among a tool's times to the millisecond.
LEAST_WHOLE_SHARE = 0.2

# This does not match 1,500, whose comma could mark thousands as well as decimals.
_DECIMAL_COMMA = re.compile(r"0,\d+|\d+,(?!\d{3}$)\d+")
_DOUBTFUL_COMMA = re.compile(r"\d+,\d{3}")
_DOUBTFUL_POINT = re.compile(r"[-+−]?[1-9]\d?\d?\.\d{3}")
_ENDS_IN_DECIMAL_COMMA = re.compile(r"\d,(?!\d{3}$)\d+$")
# Thousands are certain only after a space, or before the other kind of decimal mark.
_THOUSANDS = re.compile(r"(\d{1,3}(?:([ ,.])\d{3})(?:\2\d{3})*)(?:(?!\2)[.,](\d+))?")
_PLAIN = re.compile(r"\d{1,15}(\.\d+)?")
_CLOCK = re.compile(r"(?:(\d{1,9}):(?=[0-5]?\d:))?(\d{1,9}):([0-5]\d(?:[.,]\d+)?)")


def seconds(text: str, column: str, unit_seconds: Decimal = Decimal(1)) -> float:
    """A number of units, `minutes:seconds` or `hours:minutes:seconds`."""
    if unit_seconds == 1 and _PLAIN.fullmatch(text):
        return float(text)
    # In decimals, 1:05.1 is the very number that 65.1 is, and so has the same cached results.
    if clock := _CLOCK.fullmatch(text):
        hours, minutes, rest = (Decimal(part.replace(",", ".")) for part in clock.groups("0"))
        return float(3600 * hours + 60 * minutes + rest)
    number = _number(re.sub(r"\s*s$", "", text) if unit_seconds == 1 else text)
    if not 0 <= number < math.inf:
        raise ValueError(
            f"{column} is {text!r}{_doubt_of_comma(text)}. Write the time from the file's start, "
            "such as 72.5, 1:12.5 or 0:01:12.5"
        )
    return float(Decimal(repr(number)) * unit_seconds)


def frame(text: str, column: str) -> int:
    number = _number(text)
    # pandas writes 25 as 25.0, but 1.000 may be a thousand.
    if not (0 <= number < MAX_FRAME and number % 1 == 0) or re.fullmatch(r"[1-9]\d?\d?\.000", text):
        raise ValueError(f"{column} is {text!r}. Write a frame's number from 0, such as 1500")
    return int(number)


def fps(text: str) -> float | None:
    """None for what is no rate: tables often have such a column, with `NA` or 0 in places."""
    is_ratio = re.fullmatch(r"\d{1,9}/[1-9]\d{0,8}", text)
    number = float(Fraction(text)) if is_ratio else _number(text.lower().removesuffix("fps"))
    return number if 0 < number < math.inf else None


def number(text: str, column: str) -> float:
    """Read a number that may have a sign. Decimals and thousands are written as for seconds."""
    unsigned = re.sub(r"^[-+−](?=[\d.,])", "", text)
    value = _number(unsigned)
    if not 0 <= value < MAX_NUMBER or "_" in text:
        cause = _doubt_of_comma(unsigned)
        raise ValueError(
            f"{column} is {text!r}{cause}. Write one number with no unit, such as 1.5 or -1500, "
            "or leave the cell empty"
        )
    return -value if text.startswith(("-", "−")) else value


def role(text: str, fold: str) -> Role:
    if found := ROLE_WORDS.get(text.lower()):
        return found
    raise ValueError(f"{fold} is {text!r}. Write train, val, test or nothing")


def have_decimal_commas(texts: Collection[str]) -> bool:
    """Whether a comma in any of these numbers marks decimals, because in some it can only do so."""
    return any(map(_DECIMAL_COMMA.fullmatch, texts)) and not any("." in text for text in texts)


def doubtful_points(texts: Collection[str]) -> list[str]:
    """The numbers such as 1.200 whose point may mark thousands, as others have decimal commas."""
    found = [text for text in texts if _DOUBTFUL_POINT.fullmatch(text)]
    return found if found and any(map(_ENDS_IN_DECIMAL_COMMA.search, texts)) else []


def points_among_whole_numbers(texts: Collection[str]) -> Iterator[str]:
    """A doubt about numbers such as 700, 1.363 and 2.050, none of which must have decimals."""
    pointed = [text for text in texts if "." in text]
    whole = [text for text in texts if re.fullmatch(r"[-+−]?[1-9]\d?\d?", text)]
    are_many = len(pointed) >= FEWEST_POINTS and len(whole) >= LEAST_WHOLE_SHARE * len(pointed)
    if are_many and all(map(_DOUBTFUL_POINT.fullmatch, pointed)):
        yield (
            f"took the point in {first_few(pointed)} to mark decimals, though the other numbers "
            "are whole. If it marks thousands, remove it"
        )


def with_point(text: str) -> str:
    """Turn 3,974 into 3.974, where commas are known to mark decimals. Others need no change."""
    return text.replace(",", ".") if _DOUBTFUL_COMMA.fullmatch(text) else text


def _doubt_of_comma(text: str) -> str:
    return ", whose comma may mark decimals or thousands" * bool(_DOUBTFUL_COMMA.fullmatch(text))


def _number(text: str) -> float:
    """NaN for text that is not a number."""
    text = unicodedata.normalize("NFKC", text).strip()
    # Python reads 1_05 as 105, though only thousands are written so.
    if "_" in text and not re.fullmatch(r"[1-9]\d?\d?(_\d{3})+(\.\d+)?", text):
        return math.nan
    if (grouped := _THOUSANDS.fullmatch(text)) and (grouped[2] == " " or grouped[3]):
        text = f"{grouped[1].replace(grouped[2], '')}.{grouped[3] or 0}"
    try:
        return float(text.replace(",", ".") if _DECIMAL_COMMA.fullmatch(text) else text)
    except ValueError:
        return math.nan
