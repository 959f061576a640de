"""What makes a function a tool: the shared options, and the one error boundary."""

import errno
import gc
import inspect
import io
import logging
import os
import sys
import warnings
from collections.abc import Callable
from typing import Annotated, Any

import typer

from texkit import __version__
from texkit.base import parallel, progress
from texkit.base.errors import InputError, UsageError
from texkit.io import guard

# The options that name outputs, in whichever tool. They are claimed before the tool starts.
OUTPUTS = ("output", "plot", "curve", "mistakes", "confusion")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"texkit {__version__}")
        raise typer.Exit


def _shared(
    *,
    jobs: Annotated[
        int | None,
        typer.Option("-j", "--jobs", min=1, metavar="N", help="Threads. [default: all cores]"),
    ] = None,
    quiet: Annotated[
        bool, typer.Option("-q", "--quiet", help="No notes or progress bars.")
    ] = False,
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """The options that every tool takes."""


class _Once(logging.Filter):
    """Drops the repeats of a note that is marked `once`, as when a file is read twice."""

    def __init__(self) -> None:
        self.said: set[str] = set()

    def filter(self, record: logging.LogRecord) -> bool:
        if not hasattr(record, "once"):
            return True
        new = record.getMessage() not in self.said
        self.said.add(record.getMessage())
        return new


class _Closed(io.RawIOBase):
    """Stands for a closed standard output, which is a fault only if the result goes there."""

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        raise OSError(errno.EBADF, "is closed", "standard output")


def _fill_closed_streams() -> None:
    if sys.stdout is None:
        sys.stdout = io.TextIOWrapper(io.BufferedWriter(_Closed()), "utf-8")
    if sys.stderr is None:
        sys.stderr = io.StringIO()


class Command:
    """Decorates a tool's function. Calling it runs the tool, and gives its exit status."""

    def __init__(self, function: Callable[..., None]) -> None:
        self.function, self.name = function, "tk-" + function.__module__.rpartition(".")[2]

    def parser(self) -> Any:
        def run(jobs: int | None, quiet: bool, version: bool, **options: Any) -> int:
            return self._guarded(jobs, quiet, options)

        own, shared = (inspect.signature(f).parameters.values() for f in (self.function, _shared))
        run.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
        run.__annotations__ = {}  # they would override the signature's
        app = typer.Typer(
            rich_markup_mode=None, context_settings={"help_option_names": ["-h", "--help"]}
        )
        app.command(self.name, help=self.function.__doc__)(run)
        return typer.main.get_command(app)

    def __call__(self, arguments: list[str] | None = None) -> int:
        if arguments is None:  # a process of its own
            # Importing numba makes objects by the hundred thousand, and none of them garbage.
            gc.set_threshold(200_000)
            warnings.simplefilter("ignore")
            _fill_closed_streams()
        try:
            status = self.parser().main(arguments, self.name, standalone_mode=False)
        except typer.TyperException as error:
            status = self._fail(error.format_message(), error.exit_code)
        if arguments is None:
            if status:  # an orderly shutdown would flush a closed pipe, or wait for an open one
                os._exit(status)
            gc.freeze()
        return status

    def _guarded(self, jobs: int | None, quiet: bool, options: dict[str, Any]) -> int:
        handler = logging.StreamHandler()
        handler.setFormatter(logging.Formatter(f"{self.name}: %(message)s"))
        handler.addFilter(_Once())
        progress.log.handlers, progress.log.propagate = [handler], False
        progress.log.setLevel(logging.WARNING if quiet else logging.INFO)
        progress.bars = not quiet and sys.stderr.isatty()
        usual, parallel.jobs = parallel.jobs, jobs or parallel.jobs
        try:
            with guard.run():
                guard.updates(options.get("update"))
                guard.will_write(*(options.get(name) for name in OUTPUTS))
                guard.reads(options.get("truth") or "")
                self.function(**options)
            sys.stdout.flush()
        except BrokenPipeError:
            return 141  # as if by SIGPIPE
        except KeyboardInterrupt:
            return 130
        except InputError as error:
            return self._fail(str(error), 2 if isinstance(error, UsageError) else 1)
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            return self._fail(f"{place}{error.strerror or error}", 1)
        except UnicodeEncodeError as error:
            return self._fail(f"{error.object!r}: the name is not valid UTF-8", 1)
        except MemoryError:
            return self._fail("out of memory", 1)
        finally:
            parallel.jobs = usual
        return 0

    def _fail(self, message: str, status: int) -> int:
        print(f"{self.name}: {' '.join(message.splitlines())}", file=sys.stderr)
        return status
