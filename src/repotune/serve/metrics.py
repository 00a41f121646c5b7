"""What Prometheus is told about one server."""

from collections.abc import Callable

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

from repotune.core.engine.generation import Usage

_BUCKETS = (0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)


class Metrics:
    def __init__(self, jobs: Callable[[], float]) -> None:
        self.registry = registry = CollectorRegistry()

        def counter(name: str, meaning: str) -> Counter:
            return Counter(name, meaning, namespace="repotune", registry=registry)

        Gauge("repotune_queue", "Requests that run or wait", registry=registry).set_function(jobs)
        self._latency = Histogram("repotune_request_seconds", "To a whole answer", buckets=_BUCKETS, registry=registry)
        self._prompt = counter("prompt_tokens", "Tokens in prompts")
        self._cached = counter("cached_tokens", "Those of them that a cache held")
        self.refused = counter("refused", "Requests that found the queue full")
        self.shown = counter("shown", "Suggestions that were sent")
        self.accepted = counter("accepted", "Suggestions that were accepted")

    def answered(self, usage: Usage, seconds: float) -> None:
        self._latency.observe(seconds)
        self._prompt.inc(usage.prompt_tokens)
        self._cached.inc(usage.cached_tokens)
