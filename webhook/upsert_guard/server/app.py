"""The two Flask applications: admission on the TLS port, probes and metrics on the plain one."""

import time
from collections.abc import Callable

import prometheus_client
from flask import Flask, Response, request

from upsert_guard.admission import response, review
from upsert_guard.policy.marks import Mode
from upsert_guard.server.judge import Judge
from upsert_guard.server.metrics import Metrics


def admission(judge: Judge, metrics: Metrics) -> Flask:
    app = Flask(__name__, static_folder=None)

    def route(hook: str, mode: Mode | None) -> Callable[[], Response]:
        latency = metrics.latency.labels(hook)

        def view() -> Response:
            started = time.perf_counter()
            try:
                decoded = review.decode(request.stream.read())
            except review.BadReviewError as error:
                metrics.error("bad_request")
                return Response(f"Not a valid AdmissionReview: {error}\n", 400, mimetype="text/plain")
            body = response.encode(decoded, judge.answer(decoded, mode, recording=hook == "mutate"))
            latency.observe(time.perf_counter() - started)
            return Response(body, content_type="application/json")

        return view

    for hook in ("mutate", "validate"):
        for mode in (None, Mode.ENFORCE, Mode.WARN, Mode.AUDIT):
            path = f"/{hook}/{mode}" if mode else f"/{hook}"
            app.add_url_rule(path, path, route(hook, mode), methods=["POST"])
    return app


def probes(metrics: Metrics, unready: Callable[[], str]) -> Flask:
    app = Flask(__name__, static_folder=None)

    @app.get("/healthz")
    def health() -> Response:
        return Response("ok\n", mimetype="text/plain")

    @app.get("/readyz")
    def readiness() -> Response:
        problem = unready()
        return Response(f"{problem or 'ok'}\n", 503 if problem else 200, mimetype="text/plain")

    @app.get("/metrics")
    def scrape() -> Response:
        text = prometheus_client.generate_latest(metrics.registry)
        return Response(text, content_type="text/plain; version=0.0.4; charset=utf-8")

    return app
