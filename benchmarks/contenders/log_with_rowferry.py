"""What a run of a `binlog` table does before its load. It starts from the position in the warehouse."""

from run_one import Job
from with_rowferry import replication_of

from rowferry.capture.group import Capture
from rowferry.errors import RowferryError


def extract(job: Job) -> None:
    with replication_of(job, {"mode": "binlog"}) as replication:
        (staged,) = Capture(replication.steps).extract(replication.steps.config.tables).values()
    if isinstance(staged, RowferryError):
        raise staged
    if staged.write.is_complete or staged.write.mended:
        raise SystemExit("The rows came from a SELECT, and not from the log.")
