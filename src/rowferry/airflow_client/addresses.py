"""Where an Airflow connection points, without opening it."""

from airflow.sdk import BaseHook
from airflow.sdk.exceptions import AirflowNotFoundException

from rowferry.doctor.checks import Address


def address_of(conn_id: str) -> Address | None:
    """None if there is no such connection."""
    try:
        connection = BaseHook.get_connection(conn_id)
    except AirflowNotFoundException:
        return None
    extra = connection.extra_dejson
    return Address(connection.host, extra.get("region"), extra.get("ssl"))
