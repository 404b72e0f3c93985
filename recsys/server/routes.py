"""The endpoints, and how a failure reaches the client."""

from asyncio import sleep
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Annotated, Any

from anyio import CapacityLimiter, to_thread
from fastapi import Body, Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import PlainTextResponse, Response
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic_core import to_json
from starlette.types import ASGIApp

from recsys import Journal, RecsysError, __version__
from recsys.server import messages as m
from recsys.server.gate import TOO_LARGE, Gate, refusal
from recsys.server.metrics import Metrics
from recsys.server.service import Answer, Service, UnknownItem

_THREADS = 4
"""For reading, and as many again for writing. More would only take turns at the interpreter."""
_QUICK_N, _QUICK_FIELDS = 100, {"user", "n", "again", "variety"}
_ROWS = Body(max_length=m.MOST_ROWS)
_UNAVAILABLE: Any = {503: {"model": m.Refusal, "description": "The journal cannot be used."}}
Work = Callable[[list[Any]], list[Any]]


@dataclass
class _Batch:
    work: Work
    given: list[Any] = field(default_factory=list)

    @cached_property
    def results(self) -> list[Any] | None:
        try:
            return self.work(self.given)
        except Exception:  # each then tries alone, so that one's failure is nobody else's
            return None


class Batcher:
    """Answers together the requests that arrive in one turn of the event loop. Nobody waits."""

    def __init__(self) -> None:
        self._open: dict[Hashable, _Batch] = {}

    async def result(self, key: Hashable, value: Any, work: Work) -> Any:
        """Return `work([value])[0]`, from one call for all who bring this `key` in the turn."""
        batch = self._open.setdefault(key, _Batch(work))
        place = len(batch.given)
        batch.given.append(value)
        await sleep(0)
        if self._open.get(key) is batch:
            del self._open[key]
        return batch.results[place] if batch.results else work([value])[0]


def application(service: Service) -> tuple[ASGIApp, FastAPI]:
    """Return the whole application, and the endpoints inside it."""
    metrics = Metrics(service)
    endpoints = _endpoints(service, metrics)
    return metrics.timing(Gate(endpoints, service.options.token)), endpoints


def _endpoints(service: Service, metrics: Metrics) -> FastAPI:
    app = FastAPI(
        title="recsys",
        version=__version__,
        docs_url=None,  # FastAPI's pages load their scripts from other sites
        redoc_url=None,
        # This only describes the token. `Gate` checks it, before a body is read.
        dependencies=[Depends(HTTPBearer(auto_error=False))] if service.options.token else [],
        max_body_size=m.MOST_BYTES,
        responses={"4XX": {"model": m.Refusal, "description": "Refused; `detail` says why."}},
        exception_handlers={RecsysError: _unmet, RequestValidationError: _malformed, 413: _large},
        generate_unique_id_function=lambda route: route.name,
        telemetry={"auto_configure": False},
    )
    readers, writers, watchers = map(CapacityLimiter, (_THREADS, _THREADS, 2))
    item_writer = CapacityLimiter(1)  # each change of items is checked against the one before
    batcher = Batcher()

    async def aside(
        work: Callable[..., Any], *given: Any, on: CapacityLimiter = readers
    ) -> Response:
        """Work that may be slow goes to a thread, so that the other requests need not wait."""
        return await to_thread.run_sync(lambda: _json(work(*given)), limiter=on)

    def counted(users: list[str], answer: Answer) -> Answer:
        metrics.count_users(len(users), len(answer["unknown_users"]))
        return answer

    def picks(users: list[str], query: m.ListFields, ratings: dict[str, float]) -> Answer:
        return counted(users, service.recommend(users, query, ratings))

    @app.get("/recommend", response_model=m.Picks, openapi_extra=m.ListParameters.described())
    async def recommend(request: Request) -> Response:
        """A list for a user, several users or a basket. Anyone unknown gets the popular list."""
        query = m.ListParameters.of(request)
        plain = query.model_fields_set <= _QUICK_FIELDS and query.n <= _QUICK_N
        if not (plain and service.is_quick(query.user)):
            return await aside(picks, query.user, query, {})
        # A plain list takes less time than passing the interpreter between threads would.
        if not query.user:
            return _json(picks([], query, {}))
        key = query.n, query.again, query.variety
        work = partial(service.recommend_each, options=query)
        return _json(counted(query.user, await batcher.result(key, query.user[0], work)))

    @app.post("/recommend", response_model=m.Picks)
    async def recommend_by_query(query: m.ListQuery) -> Response:
        """The same for a JSON query, which can also give ratings."""
        return await aside(picks, query.user, query, query.ratings)

    def add_related(kind: str, description: str) -> None:
        async def by_address(request: Request) -> Response:
            query = m.SimilarParameters.of(request)
            return await aside(service.related, kind, query.item, query.user, query)

        async def by_query(query: m.SimilarQuery) -> Response:
            """The same for a JSON query."""
            return await aside(service.related, kind, query.item, query.user, query)

        name, fields = kind.replace("-", "_"), m.SimilarParameters.described()
        add = partial(app.add_api_route, f"/{kind}", response_model=m.RelatedItems)
        add(by_address, name=name, description=description, openapi_extra=fields)
        add(by_query, name=f"{name}_by_query", methods=["POST"])

    add_related("similar", "Alternatives to an item, or to several together.")
    add_related("goes-with", "What is bought with an item, or with several. It needs baskets.")

    @app.post("/predict", response_model=list[m.Prediction])
    async def predict(pairs: Annotated[list[m.Pair], _ROWS]) -> Response:
        """A rating and its 80% interval for each user and item."""
        return await aside(service.predict, pairs)

    @app.post("/events", response_model=m.Receipt, responses=_UNAVAILABLE)
    async def record(events: Annotated[list[m.Event], _ROWS]) -> Response:
        """Record events, all or none. They are on disk before the answer."""
        return await aside(service.record, events, on=writers)

    @app.post("/items", response_model=m.ItemsReceipt, responses=_UNAVAILABLE)
    async def change_items(rows: Annotated[list[m.ItemRow], _ROWS]) -> Response:
        """Add or change items, all or none, by rows of the items file."""
        return await aside(service.change_items, rows, on=item_writer)

    @app.post("/erase", response_model=m.ErasureReceipt, responses=_UNAVAILABLE)
    async def erase(people: m.People) -> Response:
        """Forget users at once. The next update removes the last of them from the files."""
        return await aside(service.erase, people.users, on=writers)

    @app.get("/health", response_model=m.Health, responses={503: {"model": m.Health}})
    async def health(request: Request) -> Response:
        """Whether lists and events work, and which model is in use."""
        found = await to_thread.run_sync(service.health, limiter=watchers)
        told = {"status": found["status"]} if request.scope.get("anonymous") else found
        return _json(told, 503 if found["status"] == "failing" else 200)

    @app.get("/metrics", response_class=PlainTextResponse, name="metrics")
    async def report_metrics() -> Response:
        """Counts and times of requests, the backlog and the model's age, for Prometheus."""
        text = await to_thread.run_sync(metrics.text, limiter=watchers)
        return Response(text, media_type=CONTENT_TYPE_LATEST)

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


def _json(answer: Any, status: int = 200) -> Response:
    return Response(to_json(answer, inf_nan_mode="null"), status, media_type="application/json")


async def _unmet(request: Request, error: Any) -> Response:
    status = 503 if isinstance(error, Journal.Unusable) else 422
    status = 404 if isinstance(error, UnknownItem) else status
    fields = m.ListFields.model_fields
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
