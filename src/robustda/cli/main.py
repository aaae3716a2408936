"""The `robustda` command. Each subcommand is a module that is imported only when it is run."""

from __future__ import annotations

import argparse
import io
import os
import sys
import traceback
from collections.abc import Sequence
from contextlib import closing, nullcontext
from importlib import import_module
from typing import NoReturn

from robustda.cli.console import Console
from robustda.errors import InputError
from robustda.output import standard_output, tidy_on_termination
from robustda.version import __version__

COMMANDS = {
    "fit": "fit a rule to a labelled table, validate it, and find the rows to check",
    "predict": "classify the rows of a table with a saved rule",
    "evaluate": "measure a saved rule on another labelled table",
    "proportions": "estimate the classes' shares in a new sample, with a saved rule",
    "export": "write a saved rule as a calculator, JavaScript, SQL or a spreadsheet",
    "compare": "rank the methods on a labelled table",
    "simulate": "run the paper's experiment on made-up data",
}
EXAMPLE = """\
example:
  robustda fit penguins.csv --target species --model rule.json --report report.html
  robustda predict rule.json new.csv

robustda COMMAND --help lists a command's options."""
PLEASE_REPORT = (
    "This is a fault in robustda, not in your data. Please report it, with what the same command "
    "prints when you add --traceback."
)

OUR_FAULT, MISTAKE, INTERRUPTED, BROKEN_PIPE = 1, 2, 130, 141


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message.rstrip('.')}. See {self.prog} --help.")


def _parser(words: Sequence[str]) -> argparse.ArgumentParser:
    parser = _Parser(
        prog="robustda",
        description="Discriminant analysis that stays right on dirty data.",
        epilog=EXAMPLE,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"robustda {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, purpose in COMMANDS.items():
        description = f"{purpose[0].upper()}{purpose[1:]}."
        command = commands.add_parser(name, help=purpose, description=description)
        if name in words[:1]:
            module = import_module(f"robustda.cli.{name}")
            module.add_arguments(command)
            command.add_argument(
                "--traceback", action="store_true", help="show where an error arose"
            )
            command.set_defaults(run=module.run, words=list(words))
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and give its exit status."""
    words = sys.argv[1:] if arguments is None else arguments
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    console = Console(sys.stderr)
    try:
        args = _parser(words).parse_args(words or ["--help"])
        # Rows that scroll by show their own progress.
        scrolling = getattr(args, "output", "") in (None, "-") and sys.stdout.isatty()
        cluster = getattr(args, "workers", None)
        with (
            tidy_on_termination(),
            console.watching(progress=not scrolling),
            closing(cluster) if cluster else nullcontext(),
        ):
            text = args.run(args)
        with standard_output() as stream:
            if text is not None:
                print(text, file=stream)
    except BrokenPipeError:
        # Otherwise Python fails again as it flushes on the way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return BROKEN_PIPE
    except KeyboardInterrupt:
        console.say("robustda", "stopped.")
        return INTERRUPTED
    except Exception as error:
        if "--traceback" in words:
            traceback.print_exc()
        if isinstance(error, InputError | OSError | MemoryError):
            console.say("robustda: error", _message(error))
            return MISTAKE
        console.say("robustda: internal error", f"{type(error).__name__}: {error}")
        console.say("note", PLEASE_REPORT)
        return OUR_FAULT
    return 0


def _message(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "There is not enough memory. Use fewer columns, or lower --stream-above."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return str(error)
