"""Runs the stand-in in front of a PostgreSQL server: `python -m rowferry.sandbox.standin --help`."""

import argparse
import os
import signal
import socket
import sys
import threading
from pathlib import Path

import psycopg

from rowferry.sandbox.standin.database import Database
from rowferry.sandbox.standin.loader import Loader
from rowferry.sandbox.standin.pace import ASSUMED_TIMES, Pace
from rowferry.sandbox.standin.session import Session


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m rowferry.sandbox.standin",
        description="A stand-in for Redshift. Clients log in as PostgreSQL's users.",
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    parser.add_argument("--host", default="127.0.0.1", help="address to listen on")
    parser.add_argument("--port", type=int, default=5439, help="port to listen on")
    parser.add_argument("--postgres-host", default="127.0.0.1", help="PostgreSQL's address")
    parser.add_argument("--postgres-port", type=int, default=5432, help="PostgreSQL's port")
    parser.add_argument("--postgres-user", default="postgres", help="a superuser; its password is PGPASSWORD")
    parser.add_argument("--database", default="dev", help="the database to create and serve")
    parser.add_argument("--s3-endpoint", required=True, help="URL of the S3 server that COPY reads")
    parser.add_argument("--wait", type=float, default=120, help="seconds to wait for PostgreSQL")
    parser.add_argument("--slow-while", type=Path, metavar="FILE", help=f"while FILE exists, take {ASSUMED_TIMES}")
    return parser.parse_args()


def _serve(client: socket.socket, database: Database, loader: Loader, pace: Pace) -> None:
    with client, socket.create_connection((database.host, database.port)) as server:
        Session(client, server, database, loader, pace).run()


def main() -> None:
    given = _arguments()
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))  # as PID 1 in a container, it has no default handler
    password = os.environ.get("PGPASSWORD", "")
    database = Database(given.postgres_host, given.postgres_port, given.database, given.postgres_user, password)
    loader, pace = Loader(given.s3_endpoint, database), Pace(given.slow_while)
    try:
        database.prepare(given.wait)
        listener = socket.create_server((given.host, given.port))
    except (psycopg.Error, OSError) as error:
        sys.exit(f"The stand-in cannot start: {error}")
    while True:
        threading.Thread(target=_serve, args=(listener.accept()[0], database, loader, pace), daemon=True).start()


if __name__ == "__main__":
    main()
