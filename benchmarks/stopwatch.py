"""Wall time, CPU time and peak memory of a function or a command, on Linux."""

import gc
import re
import resource
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path

import psutil


def _get_children_seconds():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return children.ru_utime + children.ru_stime


def _get_machine_seconds():
    times = psutil.cpu_times()
    return times.user + times.nice + times.system


def _read_gigabytes(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024e-9


def measure(function, inputs, cpu_clock=time.process_time):
    """Call `function` on each input, and return the outputs and one row of the median costs.

    Pass a generator to build each input afresh, outside the timing.
    """
    outputs, walls, cpus, peaks, starts, machine = [], [], [], [], [], 0.0
    for argument in inputs:
        gc.collect()
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
        starts.append(_read_gigabytes("VmRSS"))
        busy, cpu, wall = _get_machine_seconds(), cpu_clock(), time.perf_counter()
        outputs.append(function(argument))
        walls.append(time.perf_counter() - wall)
        cpus.append(cpu_clock() - cpu)
        machine += _get_machine_seconds() - busy
        peaks.append(_read_gigabytes("VmHWM"))
    return outputs, {
        "seconds": statistics.median(walls),
        "cpu_seconds": statistics.median(cpus),
        "peak_gb": peaks[0],  # later runs also hold the earlier outputs
        "start_gb": starts[0],
        "repeats": len(walls),
        "other_load": round(max(machine - sum(cpus), 0) / sum(walls), 2),
    }


def _get_children_gigabytes():
    total = 0
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            total += child.memory_info().rss
    return total / 1e9


def measure_command(command, repeats=1, **options):
    """Return the costs of a program. Its memory is that of all its processes, sampled at 10 Hz."""
    memory_samples = [0.0]

    def run_command(_):
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(subprocess.run, list(map(str, command)), check=True, **options)
            while wait([running], timeout=0.1).not_done:
                memory_samples.append(_get_children_gigabytes())
            running.result()

    _, costs = measure(run_command, range(repeats), _get_children_seconds)
    return costs | {"peak_gb": max(memory_samples), "start_gb": 0.0}
