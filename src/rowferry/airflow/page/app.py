"""The page's routes. All but the static files need Airflow's login."""

from collections import Counter
from datetime import UTC, datetime
from typing import Annotated

import jinja2
from fastapi import Depends, FastAPI, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles
from pydantic_core import to_json

from rowferry.airflow.page.readings import Readings
from rowferry.airflow.page.sections import Section, rows_of, section_of
from rowferry.airflow_client.internals.api_server import parsed_configs, readable_dags
from rowferry.folding import counted
from rowferry.status.overview import in_zone

_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'self'",
}

Readable = Annotated[set[str], Depends(readable_dags)]

app = FastAPI(openapi_url=None)
app.mount("/static", StaticFiles(packages=[(__package__, "static")]))
_templates = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__, "."),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters |= {"counted": counted, "in_zone": in_zone, "grouped": "{:,}".format}
_readings = Readings()


@app.get("/")
def page(readable: Readable) -> Response:
    rows = rows_of(sections := _sections(readable))
    states = Counter(row.state for row in rows)
    html = _templates.get_template("page.html.j2").render(sections=sections, rows=rows, states=states)
    return HTMLResponse(html, headers=_HEADERS)


@app.get("/status.json")
def data(readable: Readable) -> Response:
    shown = ("name", "read_at", "is_being_read", "problem", "status")
    configs = [{name: getattr(each, name) for name in shown} for each in _sections(readable)]
    return Response(to_json({"configs": configs}), headers=_HEADERS, media_type="application/json")


@app.post("/refresh")
def refresh(readable: Readable) -> Response:
    _readings.of(parsed_configs(readable), afresh=True)
    return RedirectResponse("./", status_code=303)


def _sections(readable: set[str]) -> list[Section]:
    kept, now = _readings.of(configs := parsed_configs(readable)), datetime.now(UTC)
    return [section_of(each, kept.get(each.name), readable, now) for each in configs]
