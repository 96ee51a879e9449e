"""Fills prod.nps with a day of simulated survey answers."""

from airflow.sdk import DAG

from rowferry.producers import tasks

with DAG(
    "nps_responses",
    description=__doc__,
    doc_md="Writes simulated answers for the run's day into `prod.nps`, and creates that table if it is missing. "
    "`incremental.nps` and `full.nps` wait for this DAG's run of their day.",
    **tasks.DAILY,
):
    tasks.produce_nps()
