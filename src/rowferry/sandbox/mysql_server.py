"""A private MariaDB or MySQL server."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

import MySQLdb

from rowferry.sandbox.processes import HOST, Processes, SandboxError, write_private

_SERVER_FOLDERS = ("/usr/sbin", "/usr/libexec", "/usr/local/mysql/bin", "/opt/homebrew/bin", "/usr/local/bin")
_FAST = (
    "--innodb-buffer-pool-size=512M",
    "--innodb-flush-log-at-trx-commit=0",
    "--innodb-doublewrite=0",
    "--loose-innodb-flush-method=nosync",
    "--sync-binlog=0",
    "--max-allowed-packet=256M",
)
_BINARY_LOG = ("--log-bin=binlog", "--server-id=1", "--binlog-format=ROW", "--binlog-row-metadata=FULL")
_MARIADB_ONLY = ("--loose-debug-no-sync", "--character-set-server=utf8mb4")
_MYSQL_ONLY = ("--mysqlx=OFF", "--gtid-mode=ON", "--enforce-gtid-consistency=ON")


def find_mysqld() -> str:
    if named := os.environ.get("ROWFERRY_MYSQLD"):
        if found := shutil.which(named):
            return str(Path(found).absolute())
        raise SandboxError(f"ROWFERRY_MYSQLD names '{named}', which is not a program. Name a mysqld, or unset it.")
    if found := _find("mariadbd", "mysqld"):
        return found
    raise SandboxError(
        "The program mysqld is missing. Install MariaDB (`apt install mariadb-server` or `brew install mariadb`), "
        "or name a server in ROWFERRY_MYSQLD."
    )


def _find(*programs: str, near: Sequence[Path] = ()) -> str | None:
    path = os.pathsep.join([*map(str, near), os.environ.get("PATH", ""), *_SERVER_FOLDERS])
    return next((found for program in programs if (found := shutil.which(program, path=path))), None)


def start_mysql(
    processes: Processes, mysqld: str, folder: Path, port: int, user: str, password: str, options: Sequence[str]
) -> None:
    version = subprocess.run([mysqld, "--version"], capture_output=True, text=True, check=False).stdout
    is_mariadb = "mariadb" in version.lower()
    # Neither server can open the other's files, so each has a folder of its own.
    data = folder / ("mariadb" if is_mariadb else "mysql")
    as_root = ["--user=root"] if os.geteuid() == 0 else []
    tuning = [*_FAST, *(_MARIADB_ONLY if is_mariadb else _MYSQL_ONLY)]
    # On start, a server deletes all temporary tables in its tmpdir, so sandboxes must not share one.
    temporary = folder / "mysql-tmp"
    temporary.mkdir(0o700, exist_ok=True)
    if not data.exists():
        draft = data.with_suffix(".new")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(0o700)
        if is_mariadb:
            # The installer is a shell script that splits paths at spaces, so it is given none.
            command = [_find_installer(mysqld), "--no-defaults", "--datadir=.", "--skip-test-db"]
        else:
            command = [mysqld, "--no-defaults", "--initialize", f"--datadir={draft}", *as_root]
        processes.run("mysql-setup", [*command, *tuning], {"TMPDIR": str(temporary)}, cwd=draft)
        draft.rename(data)
    login = folder / "mysql-login.sql"
    write_private(
        login,
        "SET sql_log_bin = 0;\n"  # or a replica would have transactions that its primary lacks
        f"CREATE USER IF NOT EXISTS '{user}'@'%' IDENTIFIED BY '{password}';\n"
        f"GRANT ALL ON *.* TO '{user}'@'%' WITH GRANT OPTION;\n",
    )
    # A socket's path is limited to about 100 bytes, so this one is relative to the data folder.
    place = [f"--datadir={data}", "--socket=mysql.sock", "--pid-file=mysql.pid", f"--init-file={login}"]
    place.append(f"--tmpdir={temporary}")
    network = [f"--bind-address={HOST}", f"--port={port}"]
    settings = [*place, *network, *tuning, *_BINARY_LOG, *options]
    processes.start("mysql", [mysqld, "--no-defaults", *as_root, *settings], cwd=data)


def _find_installer(mysqld: str) -> str:
    home = Path(mysqld).resolve().parents[1]
    if found := _find("mariadb-install-db", "mysql_install_db", near=[home / "bin", home / "scripts"]):
        return found
    raise SandboxError("The program mariadb-install-db is missing. Install the whole of MariaDB's server package.")


def mysql_answers(port: int, user: str, password: str) -> bool:
    try:
        MySQLdb.connect(host=HOST, port=port, user=user, password=password, connect_timeout=5).close()
    except MySQLdb.OperationalError as error:
        return error.args[0] not in (2002, 2003, 2013)  # any other error, such as a demand for TLS, is an answer
    return True
