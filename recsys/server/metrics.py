"""Counts and times of requests, and the state of the model and its journal, for Prometheus."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from recsys import Journal
from recsys.server.service import Service

_ENDPOINTS = {"/recommend", "/similar", "/goes-with", "/predict", "/events", "/items", "/erase"}
_ENDPOINTS |= {"/health", "/metrics"}
"""Any other path is counted as one, so that no caller can add series without end."""
_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)


class Metrics:
    """Where the environment names a folder for them, workers add up their counts there."""

    def __init__(self, service: Service) -> None:
        self._service, self._registry = service, CollectorRegistry()
        shared = "PROMETHEUS_MULTIPROC_DIR" in os.environ
        if shared:
            MultiProcessCollector(self._registry)
        own = None if shared else self._registry

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(name, meaning, labels, namespace="recsys", registry=own)

        self._requests = cache(counter("requests", "Answers given.", "endpoint", "status").labels)
        self._errors = counter("errors", "Answers with a status of 500 or more.")
        self._users = counter("users", "Users named in requests for lists.")
        self._unknown = counter("unknown_users", "Those of them who had no history.")
        times = Histogram(
            "recsys_request_seconds",
            "Time to answer.",
            ["endpoint"],
            registry=own,
            buckets=_SECONDS,
        )
        self._times = cache(times.labels)

    def count_users(self, named: int, unknown: int) -> None:
        self._users.inc(named)
        if unknown:
            self._unknown.inc(unknown)

    def timing(self, app: ASGIApp) -> ASGIApp:
        async def timed(scope: Scope, receive: Receive, send: Send) -> None:
            if scope["type"] != "http":
                return await app(scope, receive, send)
            began, status = time.perf_counter(), 500

            async def noting_status(message: Message) -> None:
                nonlocal status
                status = message.get("status", status)
                await send(message)

            try:
                await app(scope, receive, noting_status)
            finally:
                endpoint = scope["path"] if scope["path"] in _ENDPOINTS else "other"
                self._times(endpoint).observe(time.perf_counter() - began)
                self._requests(endpoint, status).inc()
                if status >= 500:
                    self._errors.inc()

        return timed

    def text(self) -> bytes:
        return generate_latest(self._registry) + generate_latest(self)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        """What is read when it is asked for."""
        main, count = self._service.main, self._registry.get_sample_value
        named, unknown = (count(f"recsys_{name}_total") or 0 for name in ("users", "unknown_users"))
        yield GaugeMetricFamily(
            "recsys_unknown_user_share",
            "The share of the named users who had no history, since the start.",
            unknown / (named or 1),
        )
        yield GaugeMetricFamily(
            "recsys_model_age_seconds",
            "Time since the model in use was written.",
            time.time() - main.written,
        )
        with suppress(Journal.Unusable):
            yield GaugeMetricFamily(
                "recsys_journal_backlog_events",
                "Events that the model has yet to take in.",
                self._service.backlog(),
            )
