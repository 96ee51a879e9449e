"""Connections that call the stand-in Redshift Serverless."""

import json
import os

from tests.support.calling import connection


def redshift_with(**extras):
    """The environment in which the Redshift connection has these extras too."""
    return connection("redshift", extra=json.loads(os.environ["AIRFLOW_CONN_REDSHIFT_DEFAULT"])["extra"] | extras)
