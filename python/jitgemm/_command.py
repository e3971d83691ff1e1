"""The `jitgemm` command, whose program lies inside the package."""

import os
import signal
import sys
from pathlib import Path

PROGRAM = Path(__file__).with_name("bin") / "jitgemm"


def main() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, which a new program would inherit
    os.execv(PROGRAM, [str(PROGRAM), *sys.argv[1:]])
