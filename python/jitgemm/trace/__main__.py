"""The command line of the tracer."""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from jitgemm.trace._command import TraceError, shape_list

_DTYPES = {"bf16": "bfloat16", "f16": "float16", "f32": "float32"}


def _parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m jitgemm.trace",
        description="Run a Transformers model without weights or a GPU, and print its GEMMs as a shape list.",
    )
    parser.add_argument("model", type=Path, metavar="MODEL", help="a Hugging Face folder, or its config.json")
    parser.add_argument("--tokens", required=True, help="counts and ranges, as in 1,8,64-4096")
    parser.add_argument("--type", choices=_DTYPES, help="of every layer, whatever the config says")
    parser.add_argument("--trust-remote-code", action="store_true", help="run the Python code in the model's folder")
    return parser.parse_args(arguments)


def _printable(text: str) -> str:
    """A message may quote the config."""
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parse(arguments)
    os.environ.update(HF_HUB_OFFLINE="1", USE_HUB_KERNELS="0")  # some models would fetch kernels, which are code
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    try:
        from jitgemm.trace._rows import rows

        sys.stdout.write(
            shape_list(rows(options.model, options.tokens, _DTYPES.get(options.type), options.trust_remote_code))
        )
        return 0
    except TraceError as error:
        message = str(error)
    except ModuleNotFoundError as error:
        message = f"tracing needs the package {error.name}"
    except Exception as error:  # the model's own code can raise anything
        cause = " ".join(str(error).split())[:400]
        message = f"cannot run the model on token ids alone, without weights: {type(error).__name__}: {cause}"
    print(f"jitgemm.trace: {_printable(message)}", file=sys.stderr)
    return 1


if __name__ == "__main__":
    sys.exit(main())
