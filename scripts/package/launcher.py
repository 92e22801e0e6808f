"""The wheel's program: it becomes the binary that lies beside it."""

import os
import signal
import sys


def main() -> None:
    binary = os.path.join(os.path.dirname(os.path.abspath(__file__)), "evolve")
    # Python ignores these two, and the binary would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    try:
        os.execv(binary, [binary, *sys.argv[1:]])
    except OSError as error:
        sys.exit(f"evolve-mcp: cannot run {binary}: {error.strerror}")
