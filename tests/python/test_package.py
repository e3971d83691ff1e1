"""The installed wheel, as new processes meet it."""

import importlib.metadata
import os
import subprocess
import sys
from pathlib import Path

from support import IS_SIMULATED, needs_device

import jitgemm
from jitgemm._command import PROGRAM


def python(code, **variables):
    done = subprocess.run(
        [sys.executable, "-c", code], env=os.environ | variables, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_it_is_one_typed_wheel_for_every_python():
    distribution = importlib.metadata.distribution("jitgemm")
    assert "Tag: cp310-abi3-" in distribution.read_text("WHEEL")
    assert distribution.version == jitgemm.__version__
    assert {"py.typed", "_native.pyi"} <= {file.name for file in distribution.files}
    assert all(getattr(jitgemm, name).__doc__ for name in jitgemm.__all__)


def test_importing_needs_neither_pytorch_nor_a_driver():
    code = """
import sys, jitgemm
jitgemm.configure(db=":memory:")
print(jitgemm.counters()["plans"], {"torch", "numpy"} & sys.modules.keys(), "libcuda" in open("/proc/self/maps").read())
"""
    assert python(code, LD_LIBRARY_PATH="") == "0 set() False\n"


def test_the_command_is_installed():
    (script,) = importlib.metadata.distribution("jitgemm").entry_points.select(group="console_scripts", name="jitgemm")
    code = f"import sys, {script.module} as command; sys.argv[1:] = ['shapes', '8x16x32']; command.{script.attr}()"
    assert "8,16,32,1,rcr,bf16,bf16" in python(code)


def test_the_commands_refusal_of_a_model_points_to_the_tracer():
    command = [PROGRAM, "shapes", "-", "--tokens", "1"]
    done = subprocess.run(command, input='{"model_type": "mamba"}', capture_output=True, text=True, check=False)
    assert "python -m jitgemm.trace" in done.stderr


@needs_device
def test_the_first_call_of_a_process_may_be_compiled():
    code = f"""
import torch, jitgemm
from support import OPTIONS, integers
if {IS_SIMULATED}:
    import simulated
    simulated.install()
jitgemm.configure(**OPTIONS)
x, weight = integers(8, 32), integers(16, 32)
print(torch.equal(torch.compile(jitgemm.linear, fullgraph=True, backend="aot_eager")(x, weight), x @ weight.T))
"""
    path = os.pathsep.join([str(Path(__file__).parent), *sys.path])
    assert python(code, PYTHONPATH=path) == "True\n"
