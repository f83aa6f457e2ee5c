"""Cores and memory are those of the container, as its cgroup files and its affinity give them."""

import builtins
import os
import sys
from subprocess import check_output

import pytest

from sweep import environment
from sweep.engine import Hardware
from sweep.engine.machine import Machine

GB = 10**9


@pytest.fixture
def container(tmp_path, monkeypatch):
    """A host of 64 cores and 256 GB, whose /sys/fs/cgroup holds the files that are given."""

    def moved(function):
        def call(path, *arguments, **options):
            if str(path).startswith("/sys/fs/cgroup"):
                path = str(path).replace("/sys/fs/cgroup", str(tmp_path))
            return function(path, *arguments, **options)

        return call

    def enter(files, groups="0::/", affinity=64):
        for name, text in (files | {"own": groups}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
        monkeypatch.setattr(os, "sched_getaffinity", lambda _: {*range(affinity)}, raising=False)

    sizes = {"SC_PHYS_PAGES": 256 * GB // 4000, "SC_PAGE_SIZE": 4000}
    monkeypatch.setattr(os, "sysconf", lambda name, real=os.sysconf: sizes.get(name) or real(name))
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os.path, "exists", moved(os.path.exists))
    monkeypatch.setattr(builtins, "open", moved(open))
    monkeypatch.setattr(environment, "CGROUPS", tmp_path)
    monkeypatch.setattr(environment, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.delenv("LOKY_MAX_CPU_COUNT", raising=False)
    environment.memory.cache_clear()
    yield enter
    environment.memory.cache_clear()


@pytest.mark.parametrize(
    ("files", "affinity", "cores"),
    [
        ({"cpu.max": "max 100000"}, 64, 64),
        ({"cpu.max": "300000 100000"}, 64, 3),
        ({"cpu.max": "50000 100000"}, 64, 1),
        ({"cpu.max": "800000 100000"}, 5, 5),
        ({"cpu/cpu.cfs_quota_us": 250000, "cpu/cpu.cfs_period_us": 100000}, 64, 3),
        ({"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100000}, 6, 6),
    ],
)
def test_the_engine_has_a_thread_for_each_core_that_it_may_use(container, files, affinity, cores):
    container(files, affinity=affinity)
    assert Machine(Hardware("cpu"), print).capacity == ("cpu", cores, cores)


@pytest.mark.parametrize(
    ("files", "groups", "gigabytes"),
    [
        ({}, "0::/", 256),
        ({"memory.max": "max"}, "0::/", 256),
        ({"memory.max": 2 * GB, "memory.low": GB}, "0::/", 2),
        ({"job/memory.max": 3 * GB, "job/step/memory.max": "max"}, "0::/job/step", 3),
        ({"other/memory.max": GB}, "0::/job", 256),
        ({"memory/memory.limit_in_bytes": 4 * GB}, "4:memory:/docker/1f\n1:cpu,cpuacct:/", 4),
        ({"memory/job/memory.limit_in_bytes": 5 * GB}, "4:memory:/job\n0::/", 5),
        ({"memory/memory.limit_in_bytes": 2**63 - 4096}, "4:memory:/", 256),
    ],
)
def test_memory_is_the_least_limit_above_the_process(container, files, groups, gigabytes):
    container(files, groups)
    assert environment.memory() == gigabytes * GB


def test_the_command_sizes_the_pools_of_its_libraries():
    script = """
import atexit, sys
from sweep import __main__, environment
environment.cores, sys.argv[1:] = lambda: 7, ["--help"]
atexit.register(lambda: print(__import__("pyarrow").cpu_count()))
__main__.main()
"""
    variables = {k: v for k, v in os.environ.items() if not k.startswith("OMP_")}
    assert check_output([sys.executable, "-c", script], env=variables).split()[-1] == b"7"
