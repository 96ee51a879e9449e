"""A recorded state as the ledger's text. It is plain JSON, unless a very wide table's would not fit the column."""

import json
import zlib
from base64 import b64decode, b64encode
from typing import Any

from rowferry.errors import SchemaError
from rowferry.model.state import RecordedState
from rowferry.model.types import MAX_TEXT_BYTES
from rowferry.names import digest

# The text begins with a digest of what a plain load leaves as it was, by which SQL can tell that two states agree.
LASTING_START, LASTING_LENGTH = '{"lasting":"', 28


def text_of(state: RecordedState) -> str:
    lasting = state.model_dump_json(include={"signature", "key", "owner", "hiding", "withheld"})
    start = f'{LASTING_START}{digest(lasting, length=LASTING_LENGTH - len(LASTING_START))}",'
    return start + _fitting(state, MAX_TEXT_BYTES - len(start)).removeprefix("{")


def _fitting(state: RecordedState, most_bytes: int) -> str:
    text = state.model_dump_json()
    if len(text.encode()) <= most_bytes:
        return text
    # Queries search past states for a column, and for how a hidden one was masked, so that much stays readable.
    columns, hidden, rest = state.signature.columns, set(state.signature.hidden), json.loads(text)
    traces = {name: [values] if name in hidden else [] for name, (values, _) in columns.items()}
    rest["signature"]["columns"] = list(columns.values())
    text = _compact({"columns": traces, "packed": b64encode(zlib.compress(_compact(rest).encode(), 9)).decode()})
    if len(text) > most_bytes:
        raise SchemaError(
            f"The ledger cannot record {len(columns):,} copied and {len(hidden):,} hidden columns in Redshift's "
            f"{MAX_TEXT_BYTES:,} bytes. Nothing was loaded. Copy a MySQL view that has fewer columns."
        )
    return text


def parsed(text: str) -> dict[str, Any]:
    stored = json.loads(text)
    if "packed" not in stored:
        return stored
    state = json.loads(zlib.decompress(b64decode(stored["packed"])))
    state["signature"]["columns"] = dict(zip(stored["columns"], state["signature"]["columns"], strict=True))
    return state


def _compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))
