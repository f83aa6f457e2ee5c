"""Which devices are used, and what is said when a card can't be."""

import os
import sys
from subprocess import check_output

import jax
import pytest

from sweep.engine import Hardware, hardware, open_engine
from sweep.errors import InputError
from validation.drive import run_command

pytestmark = pytest.mark.skipif(jax.default_backend() == "gpu", reason="there is a GPU")

ONE_RUN = ["run", "tippe", "rpm=2000", "tilt=5", "friction=0.3", "restitution=0", "duration=0.1"]
# As JAX's CUDA plugin does, these leave the driver alone if the CPU was asked for.
FAILS_TO_LOAD = """
import os
def initialize():
    open("preallocate", "w").write(os.environ.get("XLA_PYTHON_CLIENT_PREALLOCATE", ""))
    if os.environ.get("JAX_PLATFORMS") != "cpu":
        open("touched", "w").close()
        raise RuntimeError("driver too old\\nand a page of details")
"""
FAILS_TO_START = """
from jax.extend.backend import register_backend_factory
def start():
    open("touched", "w").close()
    raise RuntimeError("driver too old\\nand a page of details")
def initialize():
    register_backend_factory("card", start, priority=500, fail_quietly=False)
"""


def unpinned():
    return {name: value for name, value in os.environ.items() if name != "JAX_PLATFORMS"}


def with_plugin(folder, source):
    (folder / "jax_plugins").mkdir()
    (folder / "jax_plugins" / "broken.py").write_text(source)
    (folder / "jax_cuda12_plugin-1.dist-info").mkdir()
    metadata = "Metadata-Version: 2.1\nName: jax-cuda12-plugin\nVersion: 1\n"
    (folder / "jax_cuda12_plugin-1.dist-info" / "METADATA").write_text(metadata)
    return {"cwd": folder, "env": unpinned() | {"PYTHONPATH": str(folder)}}


@pytest.mark.parametrize("source", [FAILS_TO_LOAD, FAILS_TO_START], ids=["load", "start"])
def test_a_broken_driver_gets_a_short_message_and_the_cpu_still_works(tmp_path, source):
    broken = with_plugin(tmp_path, source)
    [said] = run_command(*ONE_RUN, "--device", "cpu", **broken).stderr.splitlines()
    assert said.startswith("Read the bundled")
    if source == FAILS_TO_LOAD:  # the other fails later, so it adds nothing here
        assert not run_command("play", "tippe", "--at", "1.5", **broken).stderr.strip()
    assert not (tmp_path / "touched").exists()

    assert "CPU core" in run_command(*ONE_RUN, "--overwrite", "--explain", **broken).stdout
    said = run_command(*ONE_RUN, "--overwrite", "--device", "gpu", status=2, **broken).stderr
    assert "is installed, but didn't start" in said
    assert "extra" not in said
    assert [line.split()[0] for line in said.splitlines()] == ["Read", "error:"]
    assert (tmp_path / "touched").exists()


def test_the_command_leaves_the_cards_memory_to_share(tmp_path):
    said = run_command("--version", **with_plugin(tmp_path, FAILS_TO_LOAD)).stdout
    assert (tmp_path / "preallocate").read_text() == "false"
    assert f"jax {jax.__version__}" in said
    assert "jax-cuda12-plugin 1" in said
    assert "CPU core" in said
    assert "kernel `fused`" in said


def test_a_gpu_that_is_not_there_is_an_error():
    with pytest.raises(InputError, match="no GPU"):
        open_engine(Hardware("gpu"))


@pytest.mark.parametrize(
    ("plugins", "backend", "advice"),
    [
        ({}, "cpu", "extra `cuda`, or `cuda12`"),
        ({"jax-cuda13-plugin": "1"}, "cpu", "is installed, but finds no card"),
        ({}, "tpu", "not on JAX's tpu back end"),
        ({}, "METAL", "not on JAX's METAL back end"),
    ],
)
def test_an_unused_accelerator_gets_advice_that_fits(
    monkeypatch, tmp_path, plugins, backend, advice
):
    monkeypatch.setattr(hardware, "NVIDIA_DRIVER", [tmp_path] if backend == "cpu" else [])
    monkeypatch.setattr(hardware, "gpu_plugins", lambda: plugins)
    monkeypatch.setattr(hardware, "_start_jax", lambda: None)
    monkeypatch.setattr(hardware, "_pinned_to_cpu", lambda: False)
    monkeypatch.setattr(jax, "default_backend", lambda: backend)
    said = []
    hardware.find_devices(Hardware("cpu"), said.append)
    assert not said
    assert hardware.find_devices(Hardware(), said.append)[0].platform == "cpu"
    assert [advice in each for each in said] == [True]


def test_several_devices_share_the_blocks_agree_and_send_nothing_through_the_first():
    script = """
import jax
from sweep.engine import engine, machine
from sweep.engine.blocks import Block
from validation.drive import simulate
machine.cores, machine.platform_of = lambda: 3, lambda device: "gpu"
engine.job_size = lambda *arguments, **options: 256
jax.config.update("jax_transfer_guard_device_to_device", "disallow_explicit")
used, advance = set(), Block.advance
def watched(*arguments):
    samples = advance(*arguments)
    used.add(samples.values.device)
    return samples
Block.advance = watched
runs, paths = simulate("tippe", 0.2, 10, rpm=2000, flip_hold="1s:768s:1s")
print(len(used), runs.final_tilt.nunique(), len({path.x.sum() for path in paths}))
"""
    virtual = {"XLA_FLAGS": "--xla_force_host_platform_device_count=3", "JAX_PLATFORMS": "cpu"}
    said = check_output([sys.executable, "-c", script], env=os.environ | virtual, text=True)
    assert said.split() == ["3", "1", "1"]
