"""The steps that discard data, as messages advise them. Each says all that it discards."""

RELOAD = (
    "run `rowferry run CONFIG --table TABLE --reload`. That discards every row that MySQL no longer has, without "
    "archiving it, and the old values of any column whose type has to change. Columns that MySQL lacks keep their "
    "values only in rows that its key finds again."
)
ADOPTING = (
    "Its present rows are then discarded in `replace` mode. In the others they are overwritten, or follow `deletes` "
    "if MySQL lacks them."
)

_DELETED_ROWS = {
    "archive": "The rows then move to the archive.",
    "flag": "The rows then stay, flagged as deleted.",
    "remove": "The rows are then discarded for good, since `deletes` is `remove`.",
    "keep": "The rows then stay as they are.",
}


def on_deleted_rows(deletes: str) -> str:
    return _DELETED_ROWS[deletes]
