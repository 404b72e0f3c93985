"""The endpoints, and how a failure reaches the client."""

import logging
from collections.abc import Callable
from typing import Annotated, Any

from anyio import CapacityLimiter, to_thread
from fastapi import Body, Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import PlainTextResponse, Response
from fastapi.security import HTTPBearer
from pydantic_core import to_json

from recsys import Journal, RecsysError, __version__
from recsys.server import messages as m
from recsys.server.following import Follower
from recsys.server.gate import TOO_LARGE, refusal
from recsys.server.service import UnknownItem

_THREADS = 4
"""For reading, and as many again for writing. More would only take turns at the interpreter."""
_QUICK_N = 100


def api(follower: Follower, *, needs_token: bool = False) -> FastAPI:
    app = FastAPI(
        title="recsys",
        version=__version__,
        docs_url=None,  # FastAPI's pages load their scripts from other sites
        redoc_url=None,
        # This only describes the token. `Gate` checks it, before a body is read.
        dependencies=[Depends(HTTPBearer(auto_error=False))] if needs_token else [],
        max_body_size=m.MOST_BYTES,
        responses={"4XX": {"model": m.Refusal, "description": "Refused; `detail` says why."}},
        exception_handlers={RecsysError: _unmet, RequestValidationError: _malformed, 413: _large},
        generate_unique_id_function=lambda route: route.name,
        telemetry={"auto_configure": False},
    )
    readers, writers = CapacityLimiter(_THREADS), CapacityLimiter(_THREADS)

    async def aside(
        work: Callable[..., Any], *given: Any, on: CapacityLimiter = readers
    ) -> Response:
        """Work that may be slow goes to a thread, so that the other requests need not wait."""
        return await to_thread.run_sync(lambda: _json(work(*given)), limiter=on)

    @app.get("/recommend", response_model=m.Picks, openapi_extra=m.ListParameters.described())
    async def recommend(request: Request) -> Response:
        """A list for a user, several users or a basket. Anyone unknown gets the popular list."""
        service, query = follower.service, m.ListParameters.of(request)
        plain = query.model_fields_set <= {"user", "n", "again"} and query.n <= _QUICK_N
        # A plain list takes less time than passing the interpreter between threads would.
        if plain and len(query.user) < 2 and not any(map(service.has_events, query.user)):
            return _json(service.recommend(query.user, query, {}))
        return await aside(service.recommend, query.user, query, {})

    @app.post("/recommend", response_model=m.Picks)
    async def recommend_by_query(query: m.ListQuery) -> Response:
        """The same for a JSON query, which can also give ratings."""
        return await aside(follower.service.recommend, query.users, query, query.ratings)

    @app.get("/similar", response_model=m.Neighbours, openapi_extra=m.SimilarParameters.described())
    async def similar(request: Request) -> Response:
        """The items most like one, or like several together."""
        query = m.SimilarParameters.of(request)
        return await aside(follower.service.similar, query.item, query)

    @app.post("/similar", response_model=m.Neighbours)
    async def similar_by_query(query: m.SimilarQuery) -> Response:
        """The same for a JSON query."""
        return await aside(follower.service.similar, query.items, query)

    @app.post("/predict", response_model=list[m.Prediction])
    async def predict(pairs: Annotated[list[m.Pair], Body(max_length=m.MOST_ROWS)]) -> Response:
        """A rating and its 80% interval for each user and item."""
        return await aside(follower.service.predict, pairs)

    @app.post("/events", response_model=m.Receipt, responses={503: {"model": m.Refusal}})
    async def record(events: Annotated[list[m.Event], Body(max_length=m.MOST_ROWS)]) -> Response:
        """Record events, all or none. They are on disk before the answer."""
        return await aside(follower.service.record, events, on=writers)

    @app.get("/health", response_model=m.Health)
    async def health() -> Response:
        """The size of the model in use."""
        state = {"status": "stale" if follower.problem else "ok", "problem": follower.problem}
        return _json(state | follower.service.health())

    @app.get("/", include_in_schema=False)
    @app.get("/docs", include_in_schema=False)
    async def index() -> Response:
        lines = [
            f"{method.upper():5}{path:15}{operation['description']}\n"
            for path, methods in app.openapi()["paths"].items()
            for method, operation in methods.items()
        ]
        last = f"GET  {app.openapi_url:15}Every field of these, as OpenAPI.\n"
        return PlainTextResponse("".join([f"recsys {__version__}\n\n", *lines, last]))

    return app


def _json(answer: Any) -> Response:
    return Response(to_json(answer, inf_nan_mode="null"), media_type="application/json")


async def _unmet(request: Request, error: Any) -> Response:
    status = {Journal.Unusable: 503, UnknownItem: 404}.get(type(error), 422)
    if status == 503:
        logging.getLogger(__name__).error("%s", error)
    fields = m.ListOptions.model_fields
    return refusal(status, error.worded(lambda name: f"`{name}`" if name in fields else None))


async def _malformed(request: Request, error: Any) -> Response:
    first = error.errors()[0]
    if first["type"] == "json_invalid":
        return refusal(400, f"The body is not JSON: {first['ctx']['error']}.")
    source, *steps = first["loc"]
    place = "".join(f"[{s}]" if isinstance(s, int) else f".{s:.60}" for s in steps).lstrip(".")
    cause = "There is no such field" if first["type"] == "extra_forbidden" else first["msg"]
    return refusal(422, f"{f'`{place}` in the' if place else 'The'} {source}: {cause}.")


async def _large(request: Request, error: Any) -> Response:
    return refusal(413, TOO_LARGE)
