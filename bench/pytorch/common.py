"""What the scripts of this folder share. It does not import PyTorch."""

import argparse
from pathlib import Path
from typing import TextIO

GPT2_SPEEDUP = 1.25  # the target for a training step, over cuBLAS


class Verdicts:
    """Prints findings, and counts those that miss their target."""

    def __init__(self) -> None:
        self.misses = 0

    def judge(self, finding: str, is_met: bool) -> None:
        print(f"{'ok    ' if is_met else 'MISSED'} {finding}", flush=True)
        self.misses += not is_met


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not a positive number")
    return int(text)


def add_preload_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--preload", default="libjitgemm_cublas.so", help="the library's path, or its name")


def create_csv(parser: argparse.ArgumentParser, path: Path) -> TextIO:
    """Ends the process with a usage error if the file cannot be written."""
    try:
        return path.open("w", newline="", encoding="utf-8")
    except OSError as error:
        parser.error(f"cannot write {path}: {error.strerror}")


def has_reached_jitgemm() -> bool:
    """Whether a call of this process got as far as jitgemm, which the preload library opens only then."""
    return "/libjitgemm.so" in Path("/proc/self/maps").read_text()
