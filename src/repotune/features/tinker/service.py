"""The connection to Tinker, with its failures as errors that say what to do."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

from repotune.core.config.sections import TinkerSettings
from repotune.errors import ConfigError, ModelError, RepotuneError, TrainingError

_SECONDS_TO_CONNECT = 30
_SECONDS_TO_CLOSE = 10
_SECONDS_PER_DAY = 86_400
_MAX_CAUSE_CHARACTERS = 240


class TinkerService:
    """Connecting asks Tinker which models it has, and so checks the key and the network. It sends no code."""

    def __init__(self, settings: TinkerSettings) -> None:
        os.environ.setdefault("TINKER_TELEMETRY", "0")
        import tinker
        from tinker.lib.base_url import resolve_base_url

        self.sdk = tinker
        self.address = resolve_base_url()
        self._timeout_seconds = settings.timeout_minutes * 60
        self.keep_seconds = round(settings.keep_states_days * _SECONDS_PER_DAY)

        def connect() -> tuple[Any, Any]:  # without arguments, the SDK would reuse this process's first connection
            rest = tinker.RestClient(base_url=self.address, api_key=os.environ.get("TINKER_API_KEY") or None)
            return rest, rest.get_server_capabilities().result()

        try:
            self.rest, capabilities = _within(_SECONDS_TO_CONNECT, connect)
        except TimeoutError:
            raise ConfigError(f"Tinker does not answer at {self.address}. Check the network.") from None
        except tinker.TinkerError as error:
            raise ConfigError(
                f"Tinker did not let us in: {_cause(error)}. Set TINKER_API_KEY to a valid key, or run "
                "`tinker auth login`."
            ) from error
        self._models = {
            model.model_name: model for model in capabilities.supported_models if model.trainable is not False
        }

    def context_of(self, name: str) -> int | None:
        if name not in self._models:
            raise ModelError(f"Tinker does not train {name}. Give --base one of: {', '.join(sorted(self._models))}.")
        length: int | None = self._models[name].max_context_length
        return length

    @cached_property
    def session(self) -> Any:
        return self.sdk.ServiceClient()

    def wait(self, future: Any) -> Any:
        """Return a job's result. The SDK itself retries lost connections, 429 and 5xx."""
        with self.failures():
            return future.result(self._timeout_seconds)

    @contextmanager
    def failures(self) -> Iterator[None]:
        """Turn whatever the SDK raises into a `TrainingError`."""
        try:
            yield
        except RepotuneError:
            raise
        except Exception as error:  # besides its own errors, the SDK raises ValueError, RuntimeError and httpx's
            cause = "no answer within `tinker.timeout_minutes`" if isinstance(error, TimeoutError) else _cause(error)
            raise TrainingError(
                f"A job on Tinker failed: {cause}. Run the same command again to go on from the last saved state."
            ) from error

    def close(self) -> None:
        if "session" in vars(self):  # a session is opened on first use
            status = _session_status(sys.exception())
            with suppress(Exception):  # the service ends a silent session by itself
                self.session.close(status).result(_SECONDS_TO_CLOSE)


def _session_status(failure: BaseException | None) -> str:
    if failure is None:
        return "success"
    return "errored" if isinstance(failure, Exception) else "interrupted"


def _within(seconds: float, work: Callable[[], Any]) -> Any:
    """Return the result of `work`, or raise `TimeoutError`.

    The SDK would try a dead address for five minutes, and has no setting for that.
    """
    result: Future[Any] = Future()

    def run() -> None:
        try:
            result.set_result(work())
        except Exception as error:
            result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return result.result(seconds)


def _cause(error: Exception) -> str:
    message = str(error).partition(" for self.request_id")[0]
    one_line = " ".join(message.split())
    return one_line[:_MAX_CAUSE_CHARACTERS].rstrip(".")
