import multiprocessing
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import futhark_rt as rt
import numpy as np
import pytest
from conftest import SUBJECT, run_python


def transposed_sum(n):
    return int(rt.ascontiguous(np.ones((n, n), np.uint8).T, "float32").sum())


def test_threads_share_a_program_and_each_gets_its_own_error(prog):
    def work(number):
        for _ in range(25):
            assert np.asarray(prog.add([number], [1])).tolist() == [number + 1]
            with pytest.raises(rt.Error, match=rf"Index \[{number}\] out of bounds"):
                prog.gather([1], [number])
        return transposed_sum(100 * number)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(1, 7))) == [(100 * number) ** 2 for number in range(1, 7)]


@pytest.mark.parametrize("work", ["program.spin(1 << 22)", "rt.copy(large.T, other)"])
def test_the_gil_is_released(cpu, work):
    # With so long an interval, the other thread runs only when the GIL is given up freely.
    run_python(f"""
import sys, threading, numpy as np, futhark_rt as rt
program = rt.load({str(SUBJECT)!r})
large, other = np.zeros((2, 1000, 1000))
sys.setswitchinterval(1000)
gate, ran = threading.Lock(), []
gate.acquire()
threading.Thread(target=lambda: ran.append(gate.acquire())).start()
gate.release()
for _ in range(5000):
    if not ran:
        {work}
assert ran
""")


def test_calls_take_turns_in_order(cpu):
    calls, stop = [], threading.Event()

    def keep_busy():
        while not stop.is_set():
            calls.append(cpu.spin(1 << 21))

    with ThreadPoolExecutor(1) as pool:
        pool.submit(keep_busy)
        waits = []
        for _ in range(15):
            time.sleep(0.002)
            before = len(calls)
            cpu.spin(0)
            waits.append(len(calls) - before)
        stop.set()
    assert sorted(waits)[-4] <= 2  # the system may hold this thread up now and then


def test_dropping_a_result_does_not_wait_for_a_call_and_loses_nothing(cpu):
    with ThreadPoolExecutor(1) as pool:
        # Until the drop falls inside a call, which then has the argument to let go of.
        for _ in range(5):
            counts = np.ones(3, np.int32)
            watched, results = weakref.ref(counts), [cpu.pairs((counts, [1, 2, 3])), np.asarray(cpu.add([1], [2]))]
            del counts
            call = pool.submit(cpu.spin, 1 << 25)
            time.sleep(0.02)
            results.clear()
            was_left = watched() is not None
            call.result()
            assert watched() is None
            if was_left:
                break
    assert was_left


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_pool_of_processes(cpu, method):
    xs = np.ones((600, 600), np.float32)
    cpu.scale(xs, transposed_sum(1000))  # so that both have threads before a fork
    with multiprocessing.get_context(method).Pool(2) as pool:
        assert pool.map(transposed_sum, [900, 1000]) == [810000, 1000000]
        assert [np.asarray(y).mean() for y in pool.starmap(cpu.scale, [(xs, 2), (xs, 3)])] == [2, 3]
        assert cpu.total(pool.apply(cpu.make, [[1, 2]])) == 4


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fork_beside_a_running_call_never_hangs(cpu):
    program, stop = rt.load(SUBJECT), threading.Event()

    def keep_busy():
        while not stop.is_set():
            program.spin(1 << 22)

    busy = threading.Thread(target=keep_busy)
    busy.start()
    try:
        with multiprocessing.get_context("fork").Pool(1) as pool:
            try:
                outcome = pool.apply_async(program.spin, [0]).get(60)
            except rt.Error as error:
                outcome = str(error)
    finally:
        stop.set()
        busy.join()
    assert outcome == 1 or "load it again" in outcome


def test_the_interpreter_exits_beside_busy_daemon_threads(cpu):
    run_python(f"""
import threading, numpy as np, futhark_rt as rt
program, xs = rt.load({str(SUBJECT)!r}), np.ones((300, 300), "f4")
started = threading.Barrier(3)
def forever(work):
    work()
    started.wait()
    while True:
        work()
for work in (lambda: program.scale(xs, 2), lambda: rt.ascontiguous(xs.T)):
    threading.Thread(target=forever, args=[work], daemon=True).start()
started.wait()
""")
