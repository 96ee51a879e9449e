"""The steps that discard data, as messages advise them. Each says all that it discards."""

RELOAD = (
    "run `rowferry run CONFIG --table TABLE --reload`. That discards every row that MySQL no longer has, without "
    "archiving it, and the old values of any column whose type has to change. Columns that MySQL lacks keep their "
    "values only in rows that its key finds again."
)
ADOPTING = (
    "The rows that are there are then discarded in `replace` mode. In the others they are overwritten, or follow "
    "`deletes` if MySQL lacks them."
)

_DELETED_ROWS = {
    "archive": "Rows that MySQL lacks then move to the archive.",
    "flag": "Rows that MySQL lacks then stay, flagged as deleted.",
    "remove": "Rows that MySQL lacks are then discarded for good, since `deletes` is `remove`.",
    "keep": "Rows that MySQL lacks then stay as they are.",
}


def on_deleted_rows(deletes: str) -> str:
    return _DELETED_ROWS[deletes]
