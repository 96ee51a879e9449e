"""Guesses from a column's name and type that it holds a secret or personal data. No value is read."""

import re
from typing import Literal

from rowferry.plan.mysql_types import SourceColumn

Sensitivity = Literal["secret", "personal"]

_WORDS: dict[Sensitivity, str] = {
    "secret": r"\w*passw(or)?d\w*|pass|passphrase|passcode|pwd?|[a-z]*secrets?|[a-z]*token|salt|[th]?otp|pin|jwt"
    r"|credentials?|session_data|security_(answer|code|stamp)|(recovery|backup|activation|verification|reset)_codes?"
    r"|(api|app|access|private|auth|secret|encryption|signing|hmac|sess(ion)?|licen[sc]e|consumer)_?key"
    r"|(activation|confirmation|verification|recovery|reset|remember)_?(key|hash|digest)"
    r"|cvv2?|cvc2?|pan|credit_?card|(cc|card)_?(number|num|no|cid|exp[a-z]*|ss_issue)",
    "personal": r"e?_?mail|(tele)?phone\d?|mobile|fax|(first|last|middle|full|given|family|maiden|sur|user)_?name"
    r"|address\d?|addr|street|zip(code)?|post(al)?_?code|birth(day|date)?|dob|gender|ssn|social_security|passport"
    r"|(tax|national)_id|iban|account_(number|no)|cc_(owner|last_?4)|salary|ip|latitude|longitude|picture|photo",
}
_ABOUT_ANOTHER_VALUE = re.compile(
    r"^(is|has|send|use|allow|num|max)_|(?<!tax)(?<!national)_id$"
    r"|_(at|on|count|type|status|verified|confirmed|enabled|required|sent|changed|expires|template)$"
)
# In a table of credentials, the credential itself has a plain name, such as authtoken_token.key.
_TABLE_OF_SECRETS = re.compile(r"(tokens?|secrets?|credentials?|passwords?|sessions?|(api|access|ssh)_?keys?)$")
_PLAIN_NAMES = {"key", "value", "hash", "digest", "code", "data", "payload", "sid"}
_DATES = ("date", "datetime", "timestamp")


def sensitivity(column: SourceColumn, table: str = "") -> Sensitivity | None:
    name = in_words(column.name)
    if _ABOUT_ANOTHER_VALUE.search(name) or column.column_type.startswith(("tinyint(1)", "bit(1)")):
        return None
    if _TABLE_OF_SECRETS.search(in_words(table)) and (name in _PLAIN_NAMES or (name == "id" and column.charset)):
        return "secret"
    kinds: list[Sensitivity] = ["personal"] if column.data_type in _DATES else ["secret", "personal"]
    return next((kind for kind in kinds if re.search(f"(^|_)({_WORDS[kind]})(_|$)", name)), None)


def in_words(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[\W_]+", "_", name).lower()
