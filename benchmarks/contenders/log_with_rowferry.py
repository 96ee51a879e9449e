"""What a run of a `binlog` table does before its load. It starts from the position in the warehouse."""

from run_one import Job
from with_rowferry import staged_by


def extract(job: Job) -> None:
    staged = staged_by(job, {"mode": "binlog"})
    if staged.write.is_complete or staged.write.mended:
        raise SystemExit("The rows came from a SELECT, and not from the log.")
