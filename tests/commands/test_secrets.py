"""No secret is in what the commands print, in what the servers receive, or in what is stored."""

import os
import select
import socket
import socketserver
import subprocess
import sys
import threading

import pytest

from tests.support.calling import connection, rowferry

pytestmark = pytest.mark.slow

AWS_KEY_ID, AWS_SECRET, MASK_KEY = "AKIAMADEUPFORATEST00", "made/up/secret/for/a/test", "mask-key-made-up-for-a-test"
WRONG_PASSWORD = "Wrong-pa55-made-up"


@pytest.fixture
def tap(sandbox):
    """A port that leads to the warehouse, and all the bytes that were sent through it."""
    sent = bytearray()

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", sandbox.port("redshift"))) as server:
                other = {self.request: server, server: self.request}
                for each in other:
                    each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                while data := (ready := select.select(other, [], [])[0][0]).recv(65536):
                    sent.extend(data if ready is self.request else b"")
                    other[ready].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as relay:
        relay.daemon_threads = True
        threading.Thread(target=relay.serve_forever, args=[0.05], daemon=True).start()
        yield relay.server_address[1], sent
        relay.shutdown()


@pytest.fixture
def mysql_log(mysql):
    mysql.run("TRUNCATE mysql.general_log; SET GLOBAL log_output = 'TABLE', GLOBAL general_log = 1")
    yield lambda: str(mysql.rows("SELECT argument FROM mysql.general_log"))
    mysql.run("SET GLOBAL general_log = 0")


def test_no_secret_is_printed_sent_or_stored(orders, mysql, warehouse, sandbox, s3, prefix, stored, tap, mysql_log):
    port, sent_to_warehouse = tap
    env = connection("redshift", port=port) | connection("aws", login=AWS_KEY_ID, password=AWS_SECRET)
    env["AIRFLOW_VAR_ROWFERRY_MASK_SECRET"] = MASK_KEY
    wrong = connection("mysql", password=WRONG_PASSWORD) | connection("redshift", port=port, password=WRONG_PASSWORD)
    orders.configure(cursor="upd", mask={"note": "hash"}, top={"staging": {"prefix": prefix}})
    path, printed = str(orders.path), []

    def in_a_process(status, *arguments, more=()):
        """Only a process of its own shows what libraries log."""
        command = [sys.executable, "-m", "rowferry", *arguments]
        done = subprocess.run(command, env=os.environ | env | dict(more), capture_output=True, text=True)
        printed.append(done.stdout + done.stderr)
        assert done.returncode == status and "Traceback" not in done.stderr, printed[-1]
        return done.stdout

    init = ["init", "--database", mysql.name, "--bucket", sandbox.bucket, "--schema", "s"]
    assert in_a_process(0, *init, more={"AIRFLOW__LOGGING__LOGGING_LEVEL": "DEBUG"}) == rowferry(*init).out
    for command in ("doctor", "run", "status"):
        in_a_process(0, command, path)
    in_a_process(1, "doctor", path, more=wrong)
    for command in (["plan"], ["doctor"], ["verify", "--repair"], ["backfill", "-s", "2026-01-01", "-e", "2026-01-02"]):
        for form in ([], ["--json"]):
            done = rowferry(*command, path, *form, env=env)
            assert done.status == 0, done.text
            printed.append(done.text)
    printed += [rowferry(command, path, "--json", env=env | wrong).text for command in ("run", "plan", "status")]

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AIRFLOW_VAR_ROWFERRY_MASK_SECRET", MASK_KEY)
        orders.extract()
    places = {
        "output": ("".join(printed), "IAM_ROLE"),
        "MySQL": (mysql_log(), "`note`"),
        "Redshift": (sent_to_warehouse.decode(errors="replace"), "COPY"),
        "ledger": (str(warehouse.rows(f"SELECT * FROM {warehouse.schema}._rowferry_ledger")), "loaded"),
        "S3": (
            str([s3.get_object(Bucket=sandbox.bucket, Key=key)["Body"].read() for key in stored()]),
            '"hash"',
        ),
    }
    secrets = [
        sandbox.password("mysql"),
        sandbox.password("redshift"),
        WRONG_PASSWORD,
        AWS_KEY_ID,
        AWS_SECRET,
        MASK_KEY,
    ]
    for place, (text, expected) in places.items():
        assert expected in text, f"nothing was captured of {place}"
        assert [secret for secret in (*secrets, "X-Amz-", "Signature=") if secret in text] == [], place


@pytest.mark.parametrize("command", ["doctor", "run"])
def test_a_presigned_url_in_a_copy_error_is_cut(orders, monkeypatch, command):
    # Redshift quotes the URL that it could not read. Here the stand-in is made to quote one in a real error.
    url = "https://bucket.s3.example/part.parquet?X-Amz-Signature=0123abcd"
    monkeypatch.setattr(
        "rowferry.load.temporary.CopySource.statement", lambda *_, **__: f"SELECT CAST('{url}' AS INTEGER)"
    )
    done = rowferry(command, orders.path)
    assert done.status == 1
    assert "https://bucket.s3.example/part.parquet" in done.text and "0123abcd" not in done.text
