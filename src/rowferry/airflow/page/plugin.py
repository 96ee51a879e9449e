"""The entry point that adds the page to Airflow's API server and navigation."""

from typing import Any, ClassVar

from airflow.sdk.plugins_manager import AirflowPlugin


class _PageOnFirstUse:
    """Every Airflow process loads the plugins, each task too, and must not wait for the web framework."""

    async def __call__(self, *request: Any) -> None:
        from rowferry.airflow.page.app import app

        await app(*request)


class RowferryPlugin(AirflowPlugin):
    name = "rowferry"
    fastapi_apps: ClassVar[list[Any]] = [{"name": "rowferry", "app": _PageOnFirstUse(), "url_prefix": "/rowferry"}]  # type: ignore[misc]
    external_views: ClassVar[list[Any]] = [  # type: ignore[misc]
        {
            "name": "rowferry",
            "href": "rowferry/",  # relative, so that it holds behind a proxy that adds a path
            "icon": "rowferry/static/icon.svg",
            "url_route": "rowferry",
            "destination": "nav",
            "nav_top_level": True,
        }
    ]
