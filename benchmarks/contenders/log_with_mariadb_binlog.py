"""`mariadb-binlog -v` prints each row as text, which is dropped. The variant is `FILE:OFFSET`."""

import subprocess

from run_one import Job


def _command(job: Job) -> list[str]:
    file, offset = job.variant.split(":")
    login = [f"--{name}={job.login[name]}" for name in ("host", "port", "user")]  # the password is in MYSQL_PWD
    # The other readers are not sent each statement's text either.
    what = ["--skip-annotate-row-events", "--to-last-log", f"--start-position={offset}", file]
    return ["mariadb-binlog", "--no-defaults", "-v", "--read-from-remote-server", *login, *what]


def extract(job: Job) -> None:
    subprocess.run(_command(job), stdout=subprocess.DEVNULL, check=True)


def count(job: Job) -> int:
    with subprocess.Popen(_command(job), stdout=subprocess.PIPE) as process:
        return sum(line.startswith((b"### INSERT ", b"### UPDATE ", b"### DELETE ")) for line in process.stdout)
