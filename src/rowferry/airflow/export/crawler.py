"""Runs a Glue crawler over files that have just been written."""

import time
from typing import Any

from airflow.providers.amazon.aws.operators.glue_crawler import GlueCrawlerRunOperator
from airflow.sdk import Context
from botocore.exceptions import BotoCoreError, ClientError

from rowferry.airflow import execution
from rowferry.errors import RowferryError

CRAWL = "crawl"  # the XCom key; its value is [crawler name, failure or None]

_CURES = {
    "EntityNotFoundException": "Correct `crawler`, or create the crawler in Glue.",
    "AccessDeniedException": "Name a crawler that the export policy in iam/ covers.",
}


class FreshCrawlOperator(GlueCrawlerRunOperator):
    """Waits out a crawl that is under way, since that one may have missed the new files, and then starts its own.

    This class does its own waiting, because the provider's waiter mistakes an earlier crawl's failure for ours, and
    gives up after a thousand polls.
    """

    def __init__(self, **kwargs: Any) -> None:
        kwargs.update(wait_for_completion=False, deferrable=False)
        super().__init__(**kwargs)

    def execute(self, context: Context) -> str:
        try:
            failure = self._crawl(context)
        except ClientError as error:
            code, message = error.response["Error"]["Code"], error.response["Error"].get("Message", "")
            failure = f"could not be run ({code}: {message.rstrip('.')}). {_CURES.get(code, '')}".strip()
        except (BotoCoreError, RowferryError) as error:
            failure = f"could not be run: {error}"
        failure = failure and f"The crawler '{self.crawler_name}' {failure}"
        context["ti"].xcom_push(CRAWL, [self.crawler_name, failure])
        if failure:
            raise execution.failure(failure)
        return self.crawler_name

    def _crawl(self, context: Context) -> str | None:
        from rowferry.airflow_client.connections import AirflowConnections

        AirflowConnections().s3(self.aws_conn_id)  # fails if undefined; the hook would use the machine's credentials
        before = self._start(context)
        while (last := self._when_idle()) == before:
            time.sleep(self.poll_interval)
        if last["Status"] in ("FAILED", "CANCELLED"):
            return f"ended as {last['Status']}: {last.get('ErrorMessage', 'see its log in CloudWatch')}"
        return None

    def _start(self, context: Context) -> dict[str, Any]:
        """Starts a crawl once the crawler is idle, and returns the previous crawl's details."""
        while True:
            before = self._when_idle()
            try:
                super().execute(context)
            except self.hook.glue_client.exceptions.CrawlerRunningException:
                time.sleep(self.poll_interval)  # someone else started a crawl first
            else:
                return before

    def _when_idle(self) -> dict[str, Any]:
        """Waits until the crawler is idle, and returns its last crawl."""
        while (crawler := self.hook.get_crawler(self.crawler_name))["State"] != "READY":
            self.log.info("The crawler is %s", crawler["State"])
            time.sleep(self.poll_interval)
        return crawler.get("LastCrawl", {})
