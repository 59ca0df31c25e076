"""`clusterbook run` as a parent: the program should not be able to tell."""

import os
import signal
import sys

import pytest

from tests.boot.support import board, board_when
from tests.support.processes import state_of
from tests.support.servers import CLUSTERBOOK, descendants, eventually

COUNT_SIGNALS = """
import signal, sys
seen = []
signal.signal(int(sys.argv[1]), lambda *_: (seen.append(1), print("got it")))
print("started")
sys.stdin.read()
print(len(seen))
"""
WITHOUT_SETSID = """
import os
def spawn(*arguments, setsid=False, real=os.posix_spawn, **options):
    if setsid:
        raise NotImplementedError("posix_spawn: setsid unavailable on this platform")
    return real(*arguments, **options)
os.posix_spawn = spawn
"""


@pytest.fixture
def run(sqlite_server, tasks, name):
    sqlite_server.admin.save(name, {"worker": ["*"]})
    return lambda *program, options=(), **more: tasks.run(
        name, "--launch", "run-1", *options, program=program, **more
    )


@pytest.mark.parametrize(
    ("script", "status", "words"),
    [("exit 3", 3, "3"), ("kill -PIPE $$", -13, "SIGPIPE"), ("kill -KILL $$", -9, "SIGKILL")],
)
def test_run_ends_as_its_program_does_and_the_board_names_the_crash(
    sqlite_server, run, name, script, status, words
):
    assert run("sh", "-c", f"echo a secret; {script}").wait() == status
    seen = board_when("failed", sqlite_server, name)
    assert "worker/0" in seen["cause"] and words in seen["cause"]
    assert "a secret" not in str(seen)


def test_tail_passes_all_output_on_and_puts_the_last_lines_on_the_board(sqlite_server, run, name):
    script = r"sleep 600 & seq 100000; printf 'not UTF-8: \377\n'; echo oops >&2; exit 1"
    process = run("sh", "-c", f"trap 'echo $! > left-running' EXIT; {script}", options=("--tail", 100))
    assert process.wait() == 1
    os.kill(int((process.out.parent / "left-running").read_text()), signal.SIGKILL)
    assert len(process.out.read_bytes().splitlines()) == 100_001 and process.err.read_text() == "oops\n"
    shown = str(board_when("failed", sqlite_server, name))
    assert r"\n100000\n" in shown and r"\n99900\n" not in shown


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGUSR1, signal.SIGHUP])
@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_reaches_the_program_once(run, send, number):
    process = run(sys.executable, "-S", "-c", COUNT_SIGNALS, int(number))
    process.prints("started")
    send(process.pid, number)
    process.prints("got it")
    assert process.json() == 1


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_nothing_is_left_when_run_is_killed(run, terminal, number):
    process = run("sh", "-c", "sleep 600 & echo started; wait")
    process.prints("started")
    eventually(lambda: len(descendants(process.pid)) == 3)  # The shell, its command, and the guard.
    family = descendants(process.pid)
    process.send_signal(number)
    assert process.wait() == -number
    eventually(lambda: {state_of(pid) for pid in family} == {"Z"})
    assert not list(terminal.home.glob("clusterbook-*"))


def test_run_works_on_a_python_that_cannot_spawn_a_session_as_condas_cannot(run, terminal):
    terminal.write("sitecustomize.py", WITHOUT_SETSID)
    process = run("sh", "-c", "exit 3", PYTHONPATH=terminal.home)
    assert process.wait() == 3


def test_an_ignored_signal_and_an_open_descriptor_are_inherited(run):
    prefix = ["sh", "-c", 'trap "" HUP; exec "$@" 7>&1', "-"]
    assert run("sh", "-c", "kill -HUP $$; echo alive >&7", prefix=prefix).output() == "alive\n"


def test_a_program_reads_the_terminal_and_obeys_ctrl_z_and_fg(run, tasks, name):
    on_a_terminal = "import pty; pty.spawn(['bash', '--norc', '-i'])"
    shell = tasks.spawn(sys.executable, "-c", on_a_terminal, PS1="ready> ")
    script = 'echo "ask""ing"; while read line; do echo "got $line"; done'
    for typed, shown in [
        ("", "ready>"),
        (f"{' '.join(CLUSTERBOOK)} run {name} --launch run-1 -- sh -c '{script}'\n", "asking"),
        ("one\n", "got one"),
        ("\x1a", "Stopped"),
        ("fg; echo status $?\ntwo\n", "got two"),
        ("\x04", "status 0"),
    ]:
        shell.stdin.write(typed.encode())
        shell.prints(shown)


def test_a_frozen_server_holds_up_neither_the_program_nor_for_long_its_exit(own_server, tasks, name):
    own_server.admin.save(name, {"worker": ["*"]})
    program = ["sh", "-c", "echo started; cat; echo done"]
    process = tasks.run(name, "--launch", "run-1", program=program, CLUSTERBOOK_URL=own_server.url)
    process.prints("started")
    assert board(own_server, name)["state"] == "running"
    own_server.process.send_signal(signal.SIGSTOP)
    assert process.output() == "started\ndone\n"


def test_a_program_that_cannot_be_executed_is_the_cause(sqlite_server, run, terminal, name):
    (terminal.home / terminal.write("script", "#!/no/such/interpreter\n")).chmod(0o755)
    assert "cannot be run" in run("./script").refusal()
    assert '"./script" cannot be run' in board_when("failed", sqlite_server, name)["cause"]


def test_a_read_only_container_needs_only_the_cache(machines, run, terminal):
    cache = terminal.home / "cache"
    cache.mkdir()
    script = f"""
        mount --rbind {cache} {cache}
        for folder in /tmp /var/tmp; do mount --rbind $folder $folder; mount -o remount,bind,ro $folder; done
        cd /proc; exec "$@" """
    prefix = ["unshare", "--mount", "sh", "-ec", script, "-"]
    process = run("sh", "-c", "echo $CLUSTERBOOK_SERVER_DEF", prefix=prefix, CLUSTERBOOK_CACHE_DIR=cache)
    assert process.output().startswith(str(cache))
