"""Theano's compile lock and `plait lock` exclude each other. Run by theano.sh."""
import os
import signal
import subprocess
import sys
import threading
import time

from theano.gof import compilelock

PLAIT, SCRATCH = sys.argv[1:]
LOCK = os.path.join(SCRATCH, "lock_dir")
COUNTER = os.path.join(SCRATCH, "counter")


def plait(timeout, script, **settings):
    environment = {**os.environ, **{"PLAIT_" + key: value for key, value in settings.items()}}
    return subprocess.Popen(
        [PLAIT, "lock", "--reach", "cluster", "--timeout", str(timeout), LOCK, "--", "sh", "-c",
         script], env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def plait_gets_in(timeout, **settings):
    return plait(timeout, "echo in", **settings).communicate()[0] == "in\n"


def plait_holder(**settings):
    holder = plait(60, "echo in; cat", **settings)
    assert holder.stdout.readline() == "in\n"
    return holder


def theano_lock(timeout=None):
    compilelock.get_lock(LOCK, timeout=timeout, min_wait=0.005, max_wait=0.01, verbosity=0)


def plait_waits_for_theano():
    theano_lock()
    assert not plait_gets_in(0.5)
    status = subprocess.run([PLAIT, "lock", "--status", LOCK], capture_output=True, text=True)
    assert f"pid {os.getpid()} on " in status.stdout, status
    compilelock.release_lock()
    assert plait_gets_in(0)


def theano_waits_for_plait_past_its_own_timeout():
    holder = plait_holder(LOCK_LEASE="300ms")
    waiter = threading.Thread(target=theano_lock, args=(2,))
    waiter.start()
    waiter.join(5)
    assert waiter.is_alive()
    holder.communicate()
    assert holder.returncode == 0
    waiter.join()
    compilelock.release_lock()


def theano_leaves_our_lock_alone_at_exit():
    holder = plait_holder()
    compilelock.Unlocker(LOCK).unlock()
    assert os.listdir(LOCK) == ["lock"]
    holder.communicate()
    assert holder.returncode == 0


def each_replaces_the_other_when_silent():
    holder = plait_holder(LOCK_LEASE="300ms")
    holder.send_signal(signal.SIGSTOP)
    theano_lock(0.3)
    holder.send_signal(signal.SIGCONT)
    assert holder.wait() != 0
    assert not plait_gets_in(0.2)
    assert plait_gets_in(60, DIR_FOREIGN_TIMEOUT="300ms")
    compilelock.release_lock()


def no_update_is_lost():
    def count_in_plait():
        for _ in range(50):
            plait(60, f"n=$(cat {COUNTER}); sleep 0.005; echo $((n + 1)) >{COUNTER}").communicate()

    with open(COUNTER, "w") as file:
        file.write("0")
    others = [threading.Thread(target=count_in_plait) for _ in range(2)]
    for other in others:
        other.start()
    for _ in range(50):
        theano_lock()
        with open(COUNTER) as file:
            count = int(file.read())
        time.sleep(0.005)
        with open(COUNTER, "w") as file:
            file.write(str(count + 1))
        compilelock.release_lock()
        time.sleep(0.01)
    for other in others:
        other.join()
    with open(COUNTER) as file:
        assert int(file.read()) == 150


for test in (plait_waits_for_theano, theano_waits_for_plait_past_its_own_timeout,
             theano_leaves_our_lock_alone_at_exit, each_replaces_the_other_when_silent,
             no_update_is_lost):
    test()
    print("ok", test.__name__, flush=True)
