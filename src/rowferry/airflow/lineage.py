"""Describes tables as OpenLineage datasets. OpenLineage is imported only when it is used."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from airflow.sdk import BaseHook
from more_itertools import map_reduce

from rowferry.config import Table
from rowferry.names import column_name

if TYPE_CHECKING:
    from rowferry.load.batch import Batch
    from rowferry.load.result import Result
    from rowferry.planning.plan import Plan

Column = dict[str, Any]  # name, type, source and mask, as XCom can hold them
_Origin = tuple[str, str, str]  # namespace, dataset and column


class Loaded(NamedTuple):
    result: "Result"
    columns: Sequence[Column]
    table: Table | None = None  # None for a query


def columns_of(plan: "Plan") -> list[Column]:
    return [
        {"name": column.name, "type": str(column.type), "source": column.source.name, "mask": column.mask}
        for column in plan.described.layout.columns
    ]


def staged_columns(batch: "Batch", renamed: Sequence[str] | None) -> list[Column]:
    return [
        {"name": column_name(name.strip('"')), "type": str(type), "source": source, "mask": None}
        for name, (source, type) in zip(renamed or batch.columns, batch.columns.items(), strict=True)
    ]


def of_load(operator: Any, tables: Sequence[Loaded]) -> Any:
    """Returns a load's lineage. Its inputs are the MySQL tables if a config names them, and otherwise the S3 key."""
    from airflow.providers.amazon.aws.hooks.redshift_sql import RedshiftSQLHook
    from airflow.providers.openlineage.extractors import OperatorLineage
    from openlineage.client.event_v2 import InputDataset

    namespace = cache(_mysql_namespace)

    def source_of(loaded: Loaded) -> tuple[str, str]:
        table = loaded.table
        return (namespace(table.conn_id), f"{table.database}.{table.name}") if table else _staged_dataset(operator)

    by_target = map_reduce(tables, lambda table: table.result.target, lambda table: (source_of(table), table))
    hook = RedshiftSQLHook(operator.redshift_conn_id)
    warehouse = hook.get_openlineage_database_info(hook.conn)
    return OperatorLineage(
        inputs=[InputDataset(*source) for source in dict.fromkeys(map(source_of, tables))],
        outputs=[_output(warehouse, target, own) for target, own in by_target.items()],
    )


def _output(warehouse: Any, target: str, loaded: Sequence[tuple[tuple[str, str], Loaded]]) -> Any:
    from openlineage.client.event_v2 import OutputDataset
    from openlineage.client.facet_v2 import output_statistics_output_dataset as statistics
    from openlineage.client.facet_v2 import schema_dataset

    filled = ((source, each) for source, table in loaded for each in table.columns if each["mask"] != "null")
    origins = map_reduce(filled, lambda pair: pair[1]["name"], lambda pair: (*pair[0], pair[1]["source"]))
    columns = list({each["name"]: each for _, table in loaded for each in table.columns}.values())
    rows = sum(table.result.rows_written for _, table in loaded)
    fields = [schema_dataset.SchemaDatasetFacetFields(each["name"], each["type"]) for each in columns]
    facets = {
        "schema": schema_dataset.SchemaDatasetFacet(fields=fields),
        "columnLineage": _column_lineage(origins, {each["name"]: bool(each["mask"]) for each in columns}),
    }
    return OutputDataset(
        f"redshift://{warehouse.authority}",
        ".".join(filter(None, (warehouse.database, target))),
        facets=facets if columns else {},
        outputFacets={"outputStatistics": statistics.OutputStatisticsOutputDatasetFacet(rowCount=rows)},
    )


def of_query(operator: Any, columns: Sequence[str]) -> Any:
    """Returns an extract's lineage, from the tables that OpenLineage's parser finds in the query to the S3 key."""
    from airflow.providers.openlineage.extractors import OperatorLineage
    from openlineage.client.event_v2 import InputDataset, OutputDataset
    from openlineage_sql import parse

    namespace = _mysql_namespace(operator.sql_conn_id)
    parsed = parse([operator.query], "mysql", BaseHook.get_connection(operator.sql_conn_id).schema or None)

    def name_of(table: Any) -> str:
        return ".".join(filter(None, (table.schema, table.name)))

    tables = [name_of(table) for table in parsed.in_tables]
    named = {
        column_name(each.descendant.name): [
            (namespace, name_of(column.origin), column.name) for column in each.lineage if column.origin
        ]
        for each in parsed.column_lineage
    }
    # The parser lists no columns for `SELECT *`.
    everything = {name: [(namespace, tables[0], name)] for name in columns} if len(tables) == 1 else {}
    is_star = operator.query.upper().split()[:3] == ["SELECT", "*", "FROM"]
    origins = {name: found for name, found in (named or everything if is_star else named).items() if name in columns}
    output = OutputDataset(*_staged_dataset(operator), facets={"columnLineage": _column_lineage(origins, {})})
    return OperatorLineage(inputs=[InputDataset(namespace, table) for table in tables], outputs=[output])


def _column_lineage(origins: Mapping[str, Sequence[_Origin]], is_masked: Mapping[str, bool]) -> Any:
    """Builds the column lineage facet. A column absent from `is_masked` gets no transformation, as it is unknown."""
    from openlineage.client.facet_v2 import column_lineage_dataset as facet

    def how(name: str) -> list[Any]:
        if name not in is_masked:
            return []
        subtype = "TRANSFORMATION" if is_masked[name] else "IDENTITY"
        return [facet.Transformation(type="DIRECT", subtype=subtype, masking=is_masked[name])]

    return facet.ColumnLineageDatasetFacet(
        fields={
            name: facet.Fields([facet.InputField(*each, how(name)) for each in found])
            for name, found in origins.items()
        }
    )


def _staged_dataset(operator: Any) -> tuple[str, str]:
    namespace = f"s3://{operator.s3_bucket}"
    return namespace, operator.address.removeprefix(f"{namespace}/")


def _mysql_namespace(conn_id: str) -> str:
    connection = BaseHook.get_connection(conn_id)
    return f"mysql://{connection.host or 'localhost'}:{connection.port or 3306}"
