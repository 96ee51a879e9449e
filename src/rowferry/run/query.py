"""Extracts and loads the rows of a free-form query. They get a read time like any batch, but never advance the mark."""

from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime
from functools import partial
from typing import Any, Literal

from rowferry.errors import ConfigError, RowferryError
from rowferry.extract.convert import Converter
from rowferry.extract.pipeline import write_parts
from rowferry.load import loader
from rowferry.load.batch import Batch
from rowferry.load.copier import Copier
from rowferry.load.result import Result
from rowferry.load.writes import Append, ReplaceAll, UpsertKeys
from rowferry.model.layout import query_layout
from rowferry.model.state import Owner
from rowferry.model.types import Form
from rowferry.mysql import catalog, queries
from rowferry.mysql.session import Source
from rowferry.names import column_name
from rowferry.redshift.copy import CopySource
from rowferry.redshift.session import Target, Warehouse
from rowferry.staging.area import StagingArea
from rowferry.staging.bucket import Bucket
from rowferry.staging.parts import PartWriter


def extract_query(
    source: Source,
    area: StagingArea,
    query: str,
    parameters: Sequence[Any] | Mapping[str, Any] | None = None,
    day: date | None = None,
    writer: str = "a query",
) -> Batch:
    started_at, folder = datetime.now(UTC), area.new_folder()
    relation = catalog.as_relation(source, query, parameters)
    first_table = catalog.first_table_in(source, query) or "the query"
    read_at = source.clock()
    with area.discarded_on_failure(folder):
        with source.snapshot():
            layout = query_layout(catalog.describe_relation(source, relation))
            chunks = source.stream([queries.select(layout, relation)])
            read = write_parts(chunks, Converter(layout), partial(PartWriter, area.bucket, folder))
        batch = Batch(
            folder=folder,
            source=layout.label,
            owner=Owner(source=first_table, conn_id=source.conn_id, writer=writer, is_query=True),
            kind="query",
            write=Append(),
            day=day,
            started_at=started_at,
            read_at=read_at,
            columns=layout.staged_columns,
        )
        return area.seal(batch.made_of([read]))


def load_query(
    warehouse: Warehouse,
    target: Target,
    batch: Batch,
    bucket: Bucket,
    copy_source: CopySource,
    mode: Literal["replace", "upsert", "append"],
    *,
    key: Sequence[str] = (),
    column_list: Sequence[str] = (),
    allow_empty: bool = False,
    adopt: bool = False,
) -> Result:
    """Loads a query's batch; safe to repeat. Leaves the files in place, since the batch may feed another table."""
    columns = batch.columns
    if column_list:
        columns = dict(zip(map(column_name, column_list), columns.values(), strict=False))
        if not len(column_list) == len(columns) == len(batch.columns):
            raise ConfigError(f"`column_list` must give each of the query's {len(batch.columns)} columns its own name.")
    key = tuple(map(column_name, key))
    if mode == "upsert" and not key:
        raise ConfigError(f"An UPSERT into {target} needs a key. Give `upsert_keys`.")
    if missing := [name for name in key if name not in columns]:
        raise ConfigError(f"The key column '{missing[0]}' is not among the query's: {', '.join(columns)}. Select it.")
    sortable = tuple(name for name in key if columns[name].form is not Form.BINARY)
    batch = batch.but(
        write={"replace": ReplaceAll(allow_empty=allow_empty), "upsert": UpsertKeys(), "append": Append()}[mode],
        columns=columns,
        key=key,
        must_check_key=bool(key),
        distkey=sortable[0] if len(sortable) == len(key) == 1 else None,
        sortkey=sortable,
        adopts=adopt,
    )
    (outcome,) = loader.load(warehouse, {target: [batch]}, partial(Copier, bucket=bucket, source=copy_source)).values()
    if isinstance(outcome, RowferryError):
        raise outcome
    return outcome
