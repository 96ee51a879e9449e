"""Recognises the columns that other replication tools add to the tables that they load."""

import re
from collections.abc import Iterable

from more_itertools import map_reduce

_PATTERNS = {
    "Fivetran": r"_fivetran_.*",
    "Stitch or another Singer tool": r"_sdc_.*|_rjm_.*",
    "Airbyte": r"_airbyte_.*|_ab_(cdc|source)_.*",
    # DMS adds none by itself, but tasks are commonly given its headers under such names.
    "AWS DMS or Qlik Replicate": r"_*ar_h_.*|_*(aws_?)?dms_.*|header__.*",
    "Debezium": r"__(deleted|op|table|db|lsn|ts_[mun]s|source_.*|debezium.*)",
    "dlt": r"_dlt_.*",
    "Estuary": r"flow_(document|published_at)|_meta/.*",
    "Hevo": r"__hevo_.*|__he__.*",
    "PeerDB": r"_peerdb_.*",
    "Artie": r"__artie_.*",
    "Sling": r"_sling_.*",
    "Streamkap": r"_streamkap_.*",
    "Rivery": r"_rivery_.*",
    "Skyvia": r"_skyvia_.*",
    "Weld": r"_weld_.*",
    "CloudQuery": r"_cq_.*",
    "Datastream": r"datastream_metadata",
}


def tool_of(column: str) -> str | None:
    return next((tool for tool, pattern in _PATTERNS.items() if re.fullmatch(pattern, column.lower())), None)


def in_words(columns: Iterable[str]) -> str:
    """Names the columns that are another tool's, with the tool. Empty if there are none."""
    found = map_reduce(filter(tool_of, columns), tool_of)
    return "; ".join(f"{tool} ({', '.join(names)})" for tool, names in found.items())
