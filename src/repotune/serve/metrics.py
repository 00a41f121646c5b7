"""What Prometheus is told about each project, and about several together."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Metric

from repotune.core.engine.generation import Usage

_BUCKETS = (0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)


class Metrics:
    def __init__(self) -> None:
        registry = CollectorRegistry()
        self.registry = registry

        def counter(name: str, meaning: str) -> Counter:
            return Counter(name, meaning, namespace="repotune", registry=registry)

        self.queue = Gauge("repotune_queue", "Requests that run or wait", registry=registry)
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


@dataclass(frozen=True)
class MetricTotals:
    """A collector that adds up the metrics of some projects, which all have the same samples in the same order."""

    parts: Sequence[Metrics]

    def collect(self) -> Iterator[Metric]:
        for total, *others in zip(*(part.registry.collect() for part in self.parts), strict=True):
            for position, sample in enumerate(total.samples):
                if not sample.name.endswith("_created"):  # a time, and no count
                    value = sample.value + sum(other.samples[position].value for other in others)
                    total.samples[position] = sample._replace(value=value)
            yield total
