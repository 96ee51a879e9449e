"""Each text that is written holds a marker of its own, such as `~mail~12~`, by which it can be found anywhere."""

import hmac
import re
from functools import lru_cache

MASK_SECRET = "a key of more than sixteen characters"
LONGEST_TEXT = 65_535
_MARKER = re.compile(r"~[a-z]+\d*~\d+~")
_MARKER_OR_HASH = re.compile(rf"{_MARKER.pattern}|\b[0-9a-f]{{64}}\b")


def marker(role, number):
    return f"~{role}~{number}~"


def marker_of(value):
    found = isinstance(value, str) and _MARKER.match(value)
    return found[0] if found else None


def traces_in(text):
    return set(_MARKER_OR_HASH.findall(text))


@lru_cache(maxsize=4096)
def hashed(value):
    return value and hmac.new(MASK_SECRET.encode(), value.encode(), "sha256").hexdigest()


def is_unfit(value):
    return isinstance(value, str) and (len(value) > LONGEST_TEXT or "\0" in value)
