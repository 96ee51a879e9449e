"""The page's routes. All but the static files need Airflow's login."""

from collections import Counter
from datetime import UTC, datetime
from http import HTTPStatus
from typing import Annotated
from urllib.parse import urlencode

import jinja2
from fastapi import Depends, FastAPI, HTTPException, Request, Response
from fastapi.exception_handlers import http_exception_handler
from fastapi.responses import HTMLResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles
from pydantic_core import to_json

from rowferry.airflow.page.readings import Readings
from rowferry.airflow.page.rows import rows_of, sources_to_list
from rowferry.airflow.page.sections import Section, section_of
from rowferry.airflow_client.internals.api_server import login_url, parsed_configs, readable_dags
from rowferry.folding import counted
from rowferry.status.state import in_zone
from rowferry.waiting import in_words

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
_templates.filters |= {"counted": counted, "in_words": in_words, "in_zone": in_zone, "grouped": "{:,}".format}
_readings = Readings()


@app.exception_handler(HTTPException)
async def refusal(request: Request, error: HTTPException) -> Response:
    """Leads a browser to the login, and from there back to the page."""
    is_signed_out = error.status_code in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)
    if is_signed_out and "text/html" in request.headers.get("accept", ""):
        return RedirectResponse(login_url("rowferry/"), status_code=HTTPStatus.SEE_OTHER)
    return await http_exception_handler(request, error)


@app.get("/")
def page(readable: Readable, q: str = "") -> Response:
    rows = rows_of(sections := _sections(readable))
    html = _templates.get_template("page.html.j2").render(
        sections=sections,
        rows=rows,
        states=Counter(row.state for row in rows),
        most_sources=sources_to_list(rows),
        search=q,
        query=_query(q),
        now=datetime.now(UTC),
    )
    return HTMLResponse(html, headers=_HEADERS)


@app.get("/status.json")
def data(readable: Readable) -> Response:
    shown = ("name", "read_at", "is_being_read", "problem", "status")
    configs = [{name: getattr(each, name) for name in shown} for each in _sections(readable)]
    return Response(to_json({"configs": configs}), headers=_HEADERS, media_type="application/json")


@app.post("/refresh")
def refresh(readable: Readable, q: str = "") -> Response:
    _readings.of(parsed_configs(readable), afresh=True)
    return RedirectResponse(f"./{_query(q)}", status_code=HTTPStatus.SEE_OTHER)


def _query(search: str) -> str:
    return f"?{urlencode({'q': search})}" if search else ""


def _sections(readable: set[str]) -> list[Section]:
    kept, now = _readings.of(configs := parsed_configs(readable)), datetime.now(UTC)
    return [section_of(each, kept.get(each.name), readable, now) for each in configs]
