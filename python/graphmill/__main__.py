"""The `graphmill` command."""

import os
import signal
import sys

from . import _native


def program() -> list[str]:
    """What starts the command from this very package, wherever that is installed."""
    root = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    code = f"import sys; sys.path.insert(0, {root!r}); from graphmill.__main__ import main; main()"
    return [sys.executable, "-I", "-S", "-c", code]


def main() -> None:
    """Runs the command in this process's arguments, and exits."""
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(_native.command(["graphmill", *sys.argv[1:]], program()))


if __name__ == "__main__":
    main()
