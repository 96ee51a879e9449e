"""Two Airflow DAGs for the commands that people typed: one imports a day's file, and the other writes it as Parquet."""

from airflow.sdk import DAG

from rowferry.producers import tasks

with DAG(
    "command_history_import",
    description="Imports a day's command history into history_db.cmd_usage",
    doc_md="Waits for the day's CSV file, and replaces that day's rows of `history_db.cmd_usage` with its lines. "
    "The log of `wait_for_file` says where the file belongs, and how to put a sample there.",
    **tasks.DAILY,
):
    staged = tasks.wait_for_file() >> tasks.create_history_tables() >> tasks.load_raw()
    tasks.mark_done(tasks.load_typed(staged))

with DAG(
    "command_history_parquet",
    description="Writes a day's imported command history as Parquet",
    doc_md="Waits until `command_history_import` has imported the day, and writes its rows as Parquet, a folder for "
    "each date.",
    **tasks.DAILY,
):
    tasks.wait_for_import() >> tasks.write_parquet()
