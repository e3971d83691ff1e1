"""Options, counters and preparing; devices, streams, capture and threads."""

import ctypes
import sqlite3
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from support import DEVICE, integers, needs_device, needs_gpu, needs_simulator, normal

import jitgemm
from jitgemm import _native, _tensors

pytestmark = needs_device

FEW_CANDIDATES = "portable,tile_m=16,tile_n=16,warps_m=1,warps_n=1,reduce=0,stages=2,swap=0,repack_a=0,repack_b=0"


def product():
    x, weight = integers(8, 32), integers(16, 32)
    assert torch.equal(jitgemm.linear(x, weight).double(), x.double() @ weight.double().T)


def test_counters(configure):
    configure()
    product()
    product()
    counts = jitgemm.counters()
    assert (counts["misses"], counts["hits"], counts["plans"]) == (1, 1, 1)


def test_tuning_is_in_the_background_by_default_and_preparing_waits_for_it(configure, monkeypatch):
    monkeypatch.delenv("JITGEMM_TUNE", raising=False)
    configure(tune=None, force=FEW_CANDIDATES, effort="quick")
    product()
    assert jitgemm.counters()["tunes"] == 0
    with jitgemm.preparing() as choices:
        product()
    assert [(choice.origin, choice.is_final) for choice in choices] == [("tuner", True)]
    assert jitgemm.counters()["tunes"] == 1


def test_the_variable_outranks_the_default_and_an_option_the_variable(configure, monkeypatch, tmp_path):
    monkeypatch.setenv("JITGEMM_TUNE", "strict")
    configure(tune=None, db=tmp_path / "tuning.db", record_misses=True)
    with pytest.raises(jitgemm.NotTunedError):
        product()
    configure(tune="never")
    product()
    assert sqlite3.connect(tmp_path / "tuning.db").execute("SELECT count(*) FROM misses").fetchone() == (1,)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"tune": "soon"}, ValueError, "tune is 'soon'"),
        ({"force": "no_such_family"}, ValueError, "force is 'no_such_family'"),
        ({"budget_ms": -1}, ValueError, "budget_ms is -1"),
        ({"budget_ms": 1 << 40}, ValueError, "budget_ms"),
        ({"db": 3}, TypeError, "db is 3"),
        ({"reproducible": "no"}, TypeError, "reproducible is 'no'"),
    ],
)
def test_a_bad_option_is_named_and_changes_nothing(options, error, message):
    runtimes = jitgemm._runtime.runtimes
    with pytest.raises(error, match=message):
        jitgemm.configure(**options)
    assert jitgemm._runtime.runtimes is runtimes


def test_threads_share_the_runtime_but_no_workspace():
    def work(seed):
        x, weight = integers(8, 32) + seed, integers(16, 32)
        barrier.wait()
        assert all(
            torch.equal(jitgemm.linear(x, weight), (x.double() @ weight.double().T).bfloat16()) for _ in range(20)
        )
        barrier.wait()
        return [workspace.data_ptr() for workspace in _tensors.EAGER.kept.by_stream.values()]

    barrier = threading.Barrier(3, timeout=120)
    with ThreadPoolExecutor(3) as pool:
        assert len({address for (address,) in pool.map(work, range(3))}) == 3


@needs_simulator
def test_the_gil_is_released_while_a_call_waits(simulator, configure, monkeypatch):
    """With switching turned off, the other thread can only run while this one has let go of the GIL."""
    configure(tune="first-call", force=FEW_CANDIDATES, effort="quick")
    ticks, is_done = [], threading.Event()

    def tick():
        while not is_done.is_set():
            ticks.append(sys._current_frames()[main].f_code.co_name)
            time.sleep(0.0002)

    def inside_the_extension(*arguments):
        simulator.native_launch(*arguments)

    monkeypatch.setattr(_native, "launch", simulator.staged(inside_the_extension, None))
    main, interval, ticker = threading.get_ident(), sys.getswitchinterval(), threading.Thread(target=tick)
    sys.setswitchinterval(100)
    try:
        ticker.start()
        product()
    finally:
        is_done.set()
        sys.setswitchinterval(interval)
    assert "inside_the_extension" in ticks


def test_calls_leak_no_references():
    x, weight = integers(8, 32), integers(16, 32)
    before = sys.getrefcount(x), sys.getrefcount(weight)
    for _ in range(10):
        jitgemm.linear(x, weight)
    assert (sys.getrefcount(x), sys.getrefcount(weight)) == before


def place(simulator, tensor, device):
    simulator.devices[tensor.untyped_storage().data_ptr()] = device
    return tensor


@needs_simulator
def test_a_call_runs_on_its_arrays_gpu_and_leaves_the_threads_alone(simulator, configure):
    configure()
    product()
    simulator.use_device(1)
    product()
    assert jitgemm.counters()["plans"] == 1  # each context has plans of its own
    current = ctypes.c_int()
    simulator.driver("cuCtxGetDevice", 2000, ctypes.byref(current))
    assert current.value == 1


@needs_simulator
@pytest.mark.parametrize(
    ("device", "message"), [(1, "weight is on GPU 1, but x on GPU 0"), (None, "weight is not on a CUDA device")]
)
def test_arrays_must_share_a_gpu(simulator, device, message):
    with pytest.raises(ValueError, match=message):
        jitgemm.linear(integers(8, 32), place(simulator, integers(16, 32), device))


@needs_simulator
def test_a_captured_call_goes_to_the_current_stream_with_a_workspace_of_its_own(simulator):
    stream, graph = ctypes.c_void_p(), ctypes.c_void_p()
    simulator.driver("cuStreamCreate", 2000, ctypes.byref(stream), 1)
    simulator.state.stream = stream.value
    x, weight, out = integers(8, 32), integers(16, 32), torch.zeros(8, 16, dtype=torch.bfloat16)
    simulator.driver("cuStreamBeginCapture", 10010, stream, 2)
    with jitgemm.preparing():
        jitgemm.matmul(x, weight.T, out=out)
    simulator.driver("cuStreamEndCapture", 10000, stream, ctypes.byref(graph))
    assert not out.any()
    assert (0, stream.value) not in _tensors.EAGER.kept.by_stream
    jitgemm.matmul(x, weight.T, out=out)
    assert out.any()
    assert (0, stream.value) in _tensors.EAGER.kept.by_stream


@needs_gpu
def test_a_tensor_on_the_host_is_refused():
    with pytest.raises(ValueError, match="weight is not on a CUDA device"):
        jitgemm.linear(integers(8, 32), integers(16, 32).cpu())


@needs_gpu
def test_a_call_follows_the_work_of_the_current_stream():
    x, weight, stream = integers(64, 256), integers(128, 256), torch.cuda.Stream()
    late = torch.zeros_like(x)
    expected = jitgemm.linear(x, weight)
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        torch.cuda._sleep(100_000_000)
        result = jitgemm.linear(late.copy_(x), weight)
    stream.synchronize()
    assert torch.equal(result, expected)


@needs_gpu
def test_every_function_can_be_captured():
    x, weight, experts = normal(16, 256), normal(256, 256, scale=0.06), normal(4, 256, 256, scale=0.06)
    packed, a8 = jitgemm.PackedWeight.quantize(weight, "int4"), normal(256, 256, dtype=torch.float8_e4m3fn)
    ids, weights, scale = torch.randint(4, (16, 2), device=DEVICE), normal(16, 2), torch.ones((), device=DEVICE)
    offs = torch.tensor([3, 3, 9, 16], dtype=torch.int32, device=DEVICE)

    def model():
        y = jitgemm.linear(jitgemm.matmul(x, weight, epilogue=lambda acc: acc.tanh()), packed, activation="gelu")
        y = jitgemm.grouped_mm(jitgemm.moe(y, experts, experts[..., :128], ids, weights), experts, offs)
        return jitgemm.scaled_mm(y.to(a8.dtype), a8.T, scale, scale, out_dtype=torch.bfloat16)

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        captured = model()
    for _ in range(3):
        x.normal_()
        ids.random_(4)
        graph.replay()
        assert torch.equal(captured, model())


@needs_gpu
def test_the_compilers_own_graphs():
    x, weight = integers(64, 256), integers(128, 256)
    compiled = torch.compile(
        lambda x: jitgemm.linear(x, weight, activation="relu"), mode="reduce-overhead", fullgraph=True
    )
    for _ in range(4):
        x = -x.roll(1)
        assert torch.equal(compiled(x), (x.double() @ weight.double().T).relu().bfloat16())


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="there is no second GPU")
def test_tensors_on_another_gpu_than_the_current():
    x, weight = integers(64, 256).to("cuda:1"), integers(128, 256).to("cuda:1")
    assert torch.equal(jitgemm.linear(x, weight), (x.double() @ weight.double().T).bfloat16())
    assert torch.cuda.current_device() == 0
