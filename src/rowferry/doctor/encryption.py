"""Says whether each connection is encrypted. Plain text is a warning, unless it stays on this machine."""

from urllib.parse import urlsplit

from rowferry.doctor.checks import Address, Findings
from rowferry.mysql.session import Source
from rowferry.mysql.tls import cipher_of
from rowferry.redshift.login import is_encrypted
from rowferry.staging.bucket import Bucket

_CHECK = "Encryption"


def of_mysql(findings: Findings, source: Source, address: Address | None) -> None:
    cipher = source.call(cipher_of)
    cure = "Turn TLS on at the server, and give the connection the extra `ssl_mode` REQUIRED, or a CA file."
    _report(findings, "MySQL", cipher and f"TLS ({cipher})", address.host if address else None, cure)


def of_redshift(findings: Findings, conn_id: str, address: Address | None) -> None:
    how = "TLS" if is_encrypted(conn_id, address and address.ssl) else ""
    cure = "Take `ssl: false` out of the connection's extras."
    _report(findings, "Redshift", how, address.host if address else None, cure)


def of_s3(findings: Findings, bucket: Bucket) -> None:
    endpoint = urlsplit(bucket.endpoint())
    how = "TLS" if endpoint.scheme == "https" else ""
    _report(findings, "S3", how, endpoint.hostname, "Give the connection an `endpoint_url` with https, or none.")


def _report(findings: Findings, system: str, how: str, host: str | None, cure: str) -> None:
    if how:
        findings.ok(_CHECK, f"{system} is encrypted with {how}")
    elif not host or host in ("localhost", "::1") or host.startswith("127."):
        findings.ok(_CHECK, f"{system} is not encrypted, and is on this machine")
    else:
        findings.warn(_CHECK, f"{system} is not encrypted, so rows cross the network in plain text. {cure}")
