"""Guesses from a column's name and type that it holds a secret or personal data. No value is read."""

import re
from typing import Literal

from rowferry.model.mysql_types import INTEGER_TYPES, SourceColumn

Sensitivity = Literal["secret", "personal"]


def _words(*alternatives: str) -> re.Pattern[str]:
    return re.compile(f"(^|_)({'|'.join(alternatives)})(_|$)")


_CARD = r"cvv2?|cvc2?|cvn|pan|(credit|debit)_?card|(cc|(credit|debit)?card)_?(number|num|no|nr|cid|exp[a-z]*|ss_issue)"
_CODE = (
    r"(card|atm|sim|user|security)?pin(code|number|hash)?|puk|[th]?otp|passcode|security_?code"
    r"|(recovery|backup|scratch|activation|verification|verify|confirm(ation)?|reset|unlock|login|access|sms|mfa|2fa"
    r"|tfa|two_?factor)_?codes?"
)
_SECRET = _words(
    _CARD,
    _CODE,
    # Passwords
    r"\w*passw(or)?d\w*|[a-z0-9]*pass_?(phrase|code|key|hash|wort)s?\d?|[a-z0-9]*(pwd?|pswd?|pword)(hash)?\d?",
    r"(?!(by|com|encom|over|under|sur|tres|high|low|band)pass)[a-z0-9]*pass\d?",
    r"kennwort|wachtwoord|contrasena|senha|mot_?de_?passe|(?!basalt)[a-z]*salt|(nt|lm|ntlm)_?hash|bcrypt|ha1b?",
    r"security_?(answer|stamp)|(seed|recovery)_?phrase|authentication_string",
    # Tokens
    r"[a-z0-9]*secrets?(data|hash|value|answer|\d)?|[a-z0-9]*token(hash|value|key|string|data|\d)?|jwt|bearer",
    r"(access|refresh|auth|api|oauth|session)_?tokens|[a-z]*credentials?|creds|cookies?$",
    r"sess(ion)?_?data|(php|j)sess(ion)?id|(auth|authorization|invite|invitation)_?(code|header|data|hash)",
    r"(activation|confirm(ation)?|verification|recovery|reset|remember|login)_?(key|hash|digest)",
    r"(mfa|2fa|tfa|two_?factor|[th]otp)_?(seed|key)",
    # Keys
    r"[a-z0-9]*(api|access|priv(ate)?|privacy|auth(entication)?|secret|(en|de)?crypt(ion|o)?|signing|shared)_?keys?\d?",
    r"(app(lication)?|hmac|sess(ion)?|licen[sc]e|consumer|client|master|merchant|transaction|developer|account|security"
    r"|stream|write|deploy|webhook|enrol+(ment)?|sign|cipher|enc|aes|rsa|ssh|[a-z]*ssl|tls|gpg|pgp|dkim|tsig|wpa2?|wep|wifi"
    r"|radius|tacacs|md5)_?key",
    r"[a-z0-9]*psk|keytab|keystore|pkcs12|pfx",
    # SNMP's password, and addresses that usually hold one
    r"(snmp[a-z0-9]*|ro|rw|read|write|trap)_?community|community_?(string|ro|rw|read|write)",
    r"dsn$|conn(ection)?_?(str|string)|(database|db|webhook)_?ur[il]",
)
_SECRET_NUMBER = re.compile(
    rf"(^|_)({_CARD}|{_CODE})(_(code|number|num|no|value|month|year))?$|^(user_?)?passw(or)?d$",
)
_PERSONAL = _words(
    r"e?_?mail|(tele)?phone\d?|mobile|fax|(first|last|middle|full|given|family|maiden|sur|user)_?name",
    r"address\d?|addr|street|zip(code)?|post(al)?_?code|birth(day|date)?|dob|gender|ssn|social_security|passport",
    r"(tax|national)_id|iban|account_(number|no)|cc_(owner|last_?4)|salary|ip|latitude|longitude|picture|photo",
)
_ABOUT_ANOTHER_VALUE = re.compile(
    r"^(is|has|send|use|allow|num|max)_|(?<!tax)(?<!national)_id$"
    r"|_(at|on|count|type|status|verified|confirmed|enabled|required|sent|changed|expires|template)$"
)
_SWITCH = re.compile(r"^(must|should|can|needs?|requires?|enable|disable|force|show|ask)_")
_LONGEST_SWITCH, _MOST_LABELS_OF_A_FLAG = len("false"), 3

_TABLE_OF_SECRETS = (
    r"(tokens?|secrets?|credentials?|passwords?|sessions?|(api|access|ssh|private|crypto|signing)_?keys?"
    r"|(auth|authorization|backup|recovery|verification|otp)_?codes?|(^|_)otps?|(login|magic)_?links?)"
    r"(_(history|resets?|store|data))?$"
)
# In some tables a credential has a plain name, such as authtoken_token.key. Each pair is a table's name and a column's.
_SECRET_IN_A_TABLE = [
    (re.compile(table), re.compile(column))
    for table, column in (
        (_TABLE_OF_SECRETS, r"((token|key|code)_?)?(key|value|hash|digest|code|data|payload)|s?s?id"),
        (r"(^|_)(php)?sess(ions?)?(_?(store|data|\d))?$|sessions?$", r"sess(ion)?_?(id|hash|value|vars)?"),
        (r"(certs?|certificates?|keypairs?)$", r"key"),
        (r"(private|crypto|signing)_?keys?$", r"content|pem"),
        (r"^rad(group)?check$", r"value"),
        (r"snmp|device|host|switch|router|node|interface|printer|poller|(^|_)(nas|olt|pdu|ups)s?(_|$)", r"community"),
    )
]
_OF_A_COPY = {"old", "new", "bak", "backup", "copy", "orig", "original", "prev", "previous", "legacy", "tmp", "temp"}
_DATES = ("date", "datetime", "timestamp")
_OTHER_NUMBERS = ("decimal", "float", "double", "bit", "year")


def sensitivity(column: SourceColumn, table: str = "") -> Sensitivity | None:
    name = in_words(column.name)
    if any(_is_secret(column, name, each) for each in {in_words(table), original_name(in_words(table))}):
        return "secret"
    is_flag = column.column_type.startswith(("tinyint(1)", "bit(1)"))
    return "personal" if _PERSONAL.search(name) and not (is_flag or _ABOUT_ANOTHER_VALUE.search(name)) else None


def _is_secret(column: SourceColumn, name: str, table: str) -> bool:
    is_about_another = _ABOUT_ANOTHER_VALUE.search(name)
    if column.data_type in (*INTEGER_TYPES, *_OTHER_NUMBERS):
        is_code = _SECRET_NUMBER.search(name) or (name == "code" and re.search(_TABLE_OF_SECRETS, table))
        return bool(is_code) and _may_hold_a_code(column) and not (is_about_another or _SWITCH.search(name))
    if _is_a_flag(column, name):
        return False
    if any(tables.search(table) and columns.fullmatch(name) for tables, columns in _SECRET_IN_A_TABLE):
        return True
    return bool(_SECRET.search(name)) and not (is_about_another or column.data_type in _DATES)


def _is_a_flag(column: SourceColumn, name: str) -> bool:
    """Such as ENUM('Y', 'N'), CHAR(1), or `must_change_password VARCHAR(3)`."""
    if column.data_type in ("enum", "set"):
        return len(column.column_type.split("','")) <= _MOST_LABELS_OF_A_FLAG
    return column.length == 1 or (column.length <= _LONGEST_SWITCH and bool(_SWITCH.search(name)))


def _may_hold_a_code(column: SourceColumn) -> bool:
    is_whole = column.data_type in INTEGER_TYPES or (column.data_type == "decimal" and not column.scale)
    return (is_whole or column.data_type == "double") and column.data_type != "tinyint"


def original_name(words: str) -> str:
    """Gives `email` for `old_email`, `email_bak` and `email_v2`."""
    return "_".join(
        each for each in words.split("_") if each not in _OF_A_COPY and not each.removeprefix("v").isdigit()
    )


def in_words(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[\W_]+", "_", name).lower()
