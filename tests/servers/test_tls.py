"""Connections are encrypted where the server offers it, and one that demands TLS never falls back to plain text."""

import json
import select
import socket
import ssl
import subprocess
from contextlib import suppress

import MySQLdb
import pytest

from rowferry.airflow.connections import AirflowConnections
from rowferry.doctor import encryption
from rowferry.doctor.checks import Address, Findings
from rowferry.errors import AccessError, ConfigError
from rowferry.mysql.session import Source
from rowferry.redshift.session import Warehouse
from rowferry.sandbox.instance import Sandbox
from tests.support.calling import connection
from tests.support.relay import Relay

pytestmark = pytest.mark.server_matters

MYSQL = "AIRFLOW_CONN_MYSQL_DEFAULT"
TLS_FLAG = 0x08  # in the second byte of a greeting's capabilities


def issue(folder, name, *options):
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2", "-subj", f"/CN={name}"]
    files = ["-keyout", f"{name}.key", "-out", f"{name}.pem"]
    subprocess.run([*command, *files, *options], cwd=folder, check=True, capture_output=True)
    (folder / f"{name}.key").chmod(0o644)


@pytest.fixture(scope="module")
def tls(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    issue(folder, "right")
    issue(folder, "wrong")
    issue(folder, "127.0.0.1", "-CA", "right.pem", "-CAkey", "right.key", "-addext", "subjectAltName=IP:127.0.0.1")
    server = Sandbox(folder / "sandbox")
    try:
        server.up(mysqld_options=[f"--ssl-cert={folder}/127.0.0.1.pem", f"--ssl-key={folder}/127.0.0.1.key"])
        with MySQLdb.connect(**server.login("mysql")) as admin:
            admin.query("CREATE USER strict IDENTIFIED BY 'password' REQUIRE SSL")
            admin.query("CREATE USER lax IDENTIFIED BY 'password'")
        yield folder, server
    finally:
        server.down(keep_data=False)


def source(monkeypatch, port, login, extra):
    details = {"conn_type": "mysql", "host": "127.0.0.1", "port": port, "login": login, "password": "password"}
    monkeypatch.setenv("AIRFLOW_CONN_TLS", json.dumps(details | {"extra": extra}))
    return Source(AirflowConnections(), "tls")


EXTRAS = {
    "mysqlclient": lambda ca: {"ssl": {"ca": str(ca)}},
    "from a URI": lambda ca: {"ssl": json.dumps({"ca": str(ca)})},
    "mysql-connector": lambda ca: {"client": "mysql-connector-python", "ssl_ca": str(ca)},
}


@pytest.mark.parametrize("extra", EXTRAS.values(), ids=EXTRAS)
def test_right_ca_connects_and_rows_stream_through_tls(tls, monkeypatch, extra):
    folder, port = tls[0], tls[1].port("mysql")
    with source(monkeypatch, port, "strict", extra(folder / "right.pem")) as reader:
        ((_, cipher),) = reader.stream(["SHOW SESSION STATUS LIKE 'Ssl_cipher'"])
    assert cipher.data


@pytest.mark.parametrize("login", ["strict", "lax"])
@pytest.mark.parametrize("extra", EXTRAS.values(), ids=EXTRAS)
def test_wrong_ca_fails_with_no_plain_text_fallback(tls, monkeypatch, extra, login):
    folder, port = tls[0], tls[1].port("mysql")
    with pytest.raises(AccessError, match="Check the CA file"):
        source(monkeypatch, port, login, extra(folder / "wrong.pem")).rows("SELECT 1")


def cipher(reader):
    return reader.rows("SHOW SESSION STATUS LIKE 'Ssl_cipher'")[0][1]


@pytest.mark.parametrize("extra", [{}, {"ssl_mode": "PREFERRED"}, {"ssl_mode": "required"}, {"ssl": "True"}], ids=str)
def test_nothing_readable_passes_to_a_server_that_offers_tls(tls, monkeypatch, extra):
    with Relay(tls[1], "mysql") as relay, source(monkeypatch, relay.port, "lax", extra) as reader:
        assert cipher(reader)
    assert not [sent for sent in relay.sent if b"lax" in sent or b"Ssl_cipher" in sent]


@pytest.mark.parametrize("extra", [{"ssl_mode": "DISABLED"}, {"ssl": False}], ids=str)
def test_tls_can_be_turned_off(tls, monkeypatch, extra):
    with source(monkeypatch, tls[1].port("mysql"), "lax", extra) as reader:
        assert not cipher(reader)


@pytest.fixture
def without_tls(tls):
    """The server, behind a relay that takes the offer of TLS out of its greeting."""

    class Stripping(Relay):
        strips = True

        def _pump(self, source, sink, sent, is_stalled):
            if sent is None and self.strips:
                greeting = bytearray(source.recv(1 << 16))
                greeting[greeting.index(0, 5) + 15] &= ~TLS_FLAG
                sink.sendall(greeting)
            super()._pump(source, sink, sent, is_stalled)

    with Stripping(tls[1], "mysql") as relay:
        yield relay


DEMANDS = [{"ssl_mode": "REQUIRED"}, {"ssl": True}, {"ssl_mode": "VERIFY_CA"}, {"ssl_mode": "VERIFY_IDENTITY"}]


@pytest.mark.parametrize("extra", DEMANDS, ids=str)
def test_a_demand_for_tls_is_refused_before_anything_is_sent(without_tls, monkeypatch, extra):
    with pytest.raises(AccessError, match=r"SSL is required.*Turn TLS on"):
        source(monkeypatch, without_tls.port, "lax", extra).rows("SELECT 1")
    assert without_tls.sent and not any(without_tls.sent)


def test_no_password_goes_to_a_server_that_has_stopped_offering_tls(without_tls, monkeypatch):
    without_tls.strips = False
    with source(monkeypatch, without_tls.port, "lax", {"ssl_mode": "REQUIRED"}) as reader:
        assert cipher(reader)
    without_tls.strips = True
    with pytest.raises(AccessError, match="SSL is required"):
        source(monkeypatch, without_tls.port, "lax", {"ssl_mode": "REQUIRED"}).rows("SELECT 1")
    assert not [sent for sent in without_tls.sent if b"lax" in sent]


def test_by_default_a_server_without_tls_is_still_read(without_tls, monkeypatch):
    with source(monkeypatch, without_tls.port, "lax", {}) as reader:
        assert not cipher(reader)


def test_server_without_that_certificate_is_refused_rather_than_used_in_plain_text(tls, sandbox, monkeypatch):
    monkeypatch.setenv(MYSQL, connection("mysql", extra={"ssl": {"ca": f"{tls[0]}/right.pem"}})[MYSQL])
    with pytest.raises(AccessError, match="TLS"):
        Source(AirflowConnections(), "mysql_default").rows("SELECT 1")


def test_a_misspelt_mode_is_refused(monkeypatch):
    with pytest.raises(ConfigError, match="Use one of: DISABLED"):
        source(monkeypatch, 1, "lax", {"ssl_mode": "REQUIRE"}).rows("SELECT 1")


@pytest.fixture
def redshift_port(tls, sandbox, monkeypatch):
    """The stand-in, behind a proxy that speaks TLS only, with a certificate that the driver trusts."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tls[0] / "127.0.0.1.pem", tls[0] / "127.0.0.1.key")
    monkeypatch.setenv("SSL_CERT_FILE", str(tls[0] / "right.pem"))

    class Terminating(Relay):
        def _serve(self, client):
            with suppress(OSError), client:
                client.recv(8)
                client.sendall(b"S")
                with (
                    context.wrap_socket(client, server_side=True) as secure,
                    socket.create_connection(self._address) as server,
                ):
                    while ready := select.select([secure, server], [], [])[0]:
                        origin, sink = (secure, server) if ready[0] is secure else (server, secure)
                        if not (data := origin.recv(1 << 16)):
                            return
                        sink.sendall(data)

    with Terminating(sandbox, "redshift") as relay:
        yield relay.port


def warehouse_with(monkeypatch, **changes):
    for name, value in connection("redshift", **changes).items():
        monkeypatch.setenv(name, value)
    return Warehouse(AirflowConnections(), "redshift_default", None)


@pytest.mark.parametrize("extra", [{}, {"ssl": True}, {"ssl": "true"}], ids=str)
def test_redshift_is_encrypted_and_never_falls_back(redshift_port, sandbox, monkeypatch, extra):
    with warehouse_with(monkeypatch, port=redshift_port, extra=extra) as encrypted:
        assert encrypted.rows("SELECT 1") == [(1,)]
    with Relay(sandbox, "redshift") as plain, pytest.raises(AccessError, match="refuses SSL"):
        warehouse_with(monkeypatch, port=plain.port, extra=extra).rows("SELECT 1")
    assert [len(sent) for sent in plain.sent] == [8]  # the request for TLS


def test_redshift_with_an_unknown_certificate_is_refused(tls, redshift_port, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(tls[0] / "wrong.pem"))
    with pytest.raises(AccessError, match="no trusted TLS connection"):
        warehouse_with(monkeypatch, port=redshift_port, extra={}).rows("SELECT 1")


def test_doctor_says_which_connections_are_encrypted(tls, redshift_port, replica, t):
    t.create()

    def said(env):
        return [
            check["message"]
            for check in replica.call("doctor", "--json", env=env).json
            if check["name"] == "Encryption"
        ]

    plain = said(connection("mysql", extra={"ssl_mode": "DISABLED"}))
    assert plain == [f"{each} is not encrypted, and is on this machine" for each in ("MySQL", "Redshift", "S3")]
    mysql, redshift, _ = said({MYSQL: tls[1].env[MYSQL]} | connection("redshift", port=redshift_port, extra={}))
    assert mysql.startswith("MySQL is encrypted with TLS (") and redshift == "Redshift is encrypted with TLS"


def test_plain_text_to_another_machine_is_a_warning():
    findings = Findings(lambda _: None)
    encryption.of_redshift(findings, "warehouse", Address("warehouse.example.com", None, ssl="false"))
    assert [(check.result, "plain text" in check.message) for check in findings.checks] == [("warning", True)]
