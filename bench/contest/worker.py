"""An object in a process of its own, so that a system's memory is counted apart and its crash is survived."""

import multiprocessing
import signal
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, Concatenate, Generic, ParamSpec, Protocol, TypeVar

from bench import BenchError
from bench.measure import WrongAnswerError

FORK = multiprocessing.get_context("fork")  # A child shares the workload, which may take gigabytes.
STOP_TIMEOUT_S = 30


class Closable(Protocol):
    def close(self) -> None: ...


Hosted = TypeVar("Hosted", bound=Closable)
Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class Worker(Generic[Hosted]):
    def __init__(self, make: Callable[[], Hosted], timeout_s: float) -> None:
        self._timeout_s = timeout_s
        self._pipe, theirs = FORK.Pipe()
        self._process = FORK.Process(target=self._serve, args=(make, theirs))
        self._process.start()
        theirs.close()

    def _serve(self, make: Callable[[], Hosted], pipe: Connection) -> None:
        self._pipe.close()  # Or it would never see the parent go.
        signal.signal(signal.SIGINT, lambda *_: None)  # The parent ends it.
        hosted = None
        try:
            with suppress(EOFError, ConnectionError, KeyboardInterrupt):
                while True:
                    method, arguments, options = pipe.recv()
                    try:
                        hosted = hosted or make()
                        answer = method(hosted, *arguments, **options)
                    except BenchError as error:
                        kind = WrongAnswerError if isinstance(error, WrongAnswerError) else BenchError
                        answer = kind(str(error))
                    except Exception:  # A peer's own errors may not unpickle.
                        answer = BenchError(traceback.format_exc(-3))
                    pipe.send(answer)
        finally:
            signal.signal(signal.SIGTERM, lambda *_: None)
            if hosted:
                hosted.close()

    def send(self, method: Callable[..., object], *arguments: object, **options: object) -> None:
        """Start a call, and leave its answer to `receive`."""
        with suppress(ConnectionError):
            self._pipe.send((method, arguments, options))

    def receive(self) -> Any:
        if not self._pipe.poll(self._timeout_s):
            raise BenchError(f"no answer in {self._timeout_s:g} s")
        try:
            answer = self._pipe.recv()
        except (EOFError, ConnectionError):
            self._process.join()
            raise BenchError(f"its process ended with status {self._process.exitcode}") from None
        if isinstance(answer, BenchError):
            raise answer
        return answer

    def call(
        self,
        method: Callable[Concatenate[Hosted, Arguments], Result],
        *arguments: Arguments.args,
        **options: Arguments.kwargs,
    ) -> Result:
        self.send(method, *arguments, **options)
        answer: Result = self.receive()
        return answer

    def close(self) -> None:
        self._process.terminate()
        self._process.join(STOP_TIMEOUT_S)
        self._process.kill()
        self._process.join()
        self._pipe.close()
