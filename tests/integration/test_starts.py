"""Workers that are forked from a template are as separate, and as well watched, as any other."""

import json

import pytest

from support import INFERENCE, QUICK
from truths import SESSION, altered_wheel, write_chain

# A session on the test's model writes down what its process is like. The first is the check's.
TELLING = """
def _telling(self, model, *rest, start=InferenceSession.__init__):
    import ctypes, json, os, signal, sys, threading, time, traceback
    start(self, model, *rest)
    if self.get_inputs()[0].shape[1:] != [128]:
        return
    libc, maps = ctypes.CDLL(None), open("/proc/self/maps").read().splitlines()
    libc.sbrk.restype = ctypes.c_void_p
    facts = dict(
        numpy=id(sys.modules["numpy"]),
        runtime=next(line for line in maps if "onnxruntime_pybind11_state" in line).split("-")[0],
        stack=open("/proc/thread-self/syscall").read().split()[-2],
        heap=libc.sbrk(0),
        frames=len(traceback.extract_stack()),
        folder=os.getcwd(),
        at_home=os.environ["HOME"] == os.environ["TMPDIR"] == os.getcwd(),
        parent=os.getppid(),
    )
    with open({told!r}, "a") as file:
        print(json.dumps(facts), file=file)
    number = len(open({told!r}).readlines())
    {then}
InferenceSession.__init__ = _telling
"""
NOTING_STOPS = "signal.signal(signal.SIGCONT, lambda *_: open({stops!r}, 'w').close())"


def run_telling(cli, layers, batch, then="", status=0):
    told, (model, _) = cli.folder / "told", write_chain(cli.folder, layers, batch)
    wheel = altered_wheel(INFERENCE, cli.folder, {SESSION: TELLING.format(told=str(told), then=then)})
    done = cli("compare", wheel, "--model", model, *QUICK, "--json", status=status)
    return done.row(), [json.loads(line) for line in told.read_text().splitlines()[1:]]


def distinct(processes, fact):
    return len({each[fact] for each in processes})


def test_copies_share_python_but_each_has_a_layout_and_a_folder_of_its_own(cli):
    _, processes = run_telling(cli, 24, 512)
    assert (distinct(processes, "numpy"), distinct(processes, "parent")) == (1, 1)
    assert distinct(processes, "folder") == len(processes) >= 3 and all(each["at_home"] for each in processes)
    assert all(distinct(processes, fact) > 1 for fact in ("runtime", "stack", "heap"))
    assert distinct(processes[1:], "frames") == 1  # at some depths, every Python call costs a page fault


def test_very_short_steps_get_a_new_interpreter_for_every_set(cli):
    _, processes = run_telling(cli, 1, 1)
    assert distinct(processes, "numpy") == len(processes) >= 3


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("os.kill(os.getpid(), signal.SIGSEGV)", "crashed with SIGSEGV while loading"),
        ("(print('giving up', file=sys.stderr), sys.exit(3))", "exited with status 3 while loading: giving up"),
    ],
)
def test_a_copy_that_dies_says_how(cli, fault, reason):
    row, _ = run_telling(cli, 24, 512, f"number == 3 and {fault}", status=1)
    assert reason in row["reason"]


@pytest.mark.parametrize("has_thread", [False, True])
def test_only_workers_with_more_than_one_thread_are_stopped_between_turns(cli, has_thread):
    stops, thread = cli.folder / "stops", "threading.Thread(target=time.sleep, args=[1e3], daemon=True).start()"
    run_telling(cli, 24, 512, f"{NOTING_STOPS.format(stops=str(stops))}; {has_thread} and {thread}")
    assert stops.exists() == has_thread
