"""mysql-replication decodes each row into a dictionary, which is dropped. The variant is `FILE:OFFSET`."""

from contextlib import closing

from pymysqlreplication import BinLogStreamReader
from pymysqlreplication.row_event import DeleteRowsEvent, UpdateRowsEvent, WriteRowsEvent
from run_one import Job


def extract(job: Job) -> int:
    file, offset = job.variant.split(":")
    events = BinLogStreamReader(
        job.login,
        server_id=2,
        log_file=file,
        log_pos=int(offset),
        resume_stream=True,
        only_events=[WriteRowsEvent, UpdateRowsEvent, DeleteRowsEvent],
        enable_logging=False,
    )
    with closing(events):
        return sum(len(event.rows) for event in events)  # it decodes them only when `rows` is read
