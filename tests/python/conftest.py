import pytest
import torch
from support import IS_SIMULATED, OPTIONS

import jitgemm


@pytest.fixture(scope="session", autouse=True)
def _device():
    if IS_SIMULATED:
        import simulated

        from jitgemm import _modules

        simulated.install()
        _modules._is_on_gpu = lambda x: x.device.type == "cpu"
    torch.set_num_threads(1)
    jitgemm.configure(**OPTIONS)


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(1)


@pytest.fixture
def configure():
    """Gives a test runtimes of its own."""
    kept = jitgemm._runtime.runtimes
    yield lambda **options: jitgemm.configure(**(OPTIONS | options))
    jitgemm._runtime.runtimes = kept


@pytest.fixture
def simulator():
    import simulated

    simulated.launches.clear()
    yield simulated
    simulated.devices.clear()
    simulated.state.stream = 0
    simulated.use_device(0)
