"""Faults that a producer brings on itself: a fork, Ctrl-C, an erasure. The run orders them through a file.

A producer that is killed reads the file again, so every order is carried out in the end.
"""

import os
import random
import select
import signal
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from typing import Literal, NoReturn, TypeAlias

from chaos import script
from chaos.agent import Agent
from library_of_context import StorageError, Unavailable

Order: TypeAlias = Literal["fork", "interrupt", "erase"]

CHILD_STEPS = 4
NO_STEPS_STATUS = 100
"""A forked child exits with this, plus the number of steps that it had acknowledged."""
HELPER_SECONDS = 15
INTERRUPTS = 5
LATEST_INTERRUPT_SECONDS = 0.01
LONGEST_STAY_SECONDS = 0.3
"""Before its erasure a text may be waiting, with a worker, or indexed."""


def fork(agent: Agent, steps: Iterator[script.Step], chance: random.Random) -> None:
    """A child takes the next steps while its parent closes the library. Another child only stays alive."""
    agent.insist(next(steps))  # So that the library is open, and its threads are at work.
    taken, reopens = [next(steps) for _ in range(CHILD_STEPS)], chance.random() < 0.5
    if os.fork() == 0:
        _outlive_parent()
    if (child := os.fork()) == 0:
        _take_steps(agent, taken, reopens=reopens)
    agent.close()
    done = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) - NO_STEPS_STATUS
    if done < 0:
        raise RuntimeError("The forked child failed.")
    for step in taken[done:]:
        agent.insist(step)


def interrupt(agent: Agent, steps: Iterator[script.Step], chance: random.Random) -> None:
    """Real SIGINTs land in calls, which are then repeated. The tracebacks are kept, as a notebook does."""
    caught: list[KeyboardInterrupt] = []
    while len(caught) < INTERRUPTS:
        step = next(steps)
        if error := _interrupted(lambda: agent.insist(step), chance):  # noqa: B023
            caught.append(error)
            agent.insist(step)


def erase(agent: Agent, word: str, chance: random.Random) -> None:
    agent.retry(lambda: agent.plant(word))
    time.sleep(chance.uniform(0, LONGEST_STAY_SECONDS))
    while agent.retry(agent.erase).leftovers:
        time.sleep(LONGEST_STAY_SECONDS)
    agent.report(erased=word)


def _outlive_parent() -> NoReturn:
    """Leaves the group that the run kills. It ends after a while, or when the run closes its pipe."""
    os.setpgid(0, 0)
    run_ended = select.poll()
    run_ended.register(1, select.POLLERR)
    run_ended.poll(HELPER_SECONDS * 1_000)
    os._exit(0)


def _take_steps(agent: Agent, steps: list[script.Step], *, reopens: bool) -> NoReturn:
    status = NO_STEPS_STATUS
    try:
        if reopens:
            agent.abandon()
        for step in steps:
            agent.take(step)
            status += 1
    except (StorageError, Unavailable) as error:  # The run cannot lift a child's file-size limit.
        agent.report(refused=type(error).__name__)
    except BaseException:
        status = 1
        traceback.print_exc()
    finally:
        agent.report(child_steps=max(0, status - NO_STEPS_STATUS))
        os._exit(status)


def _interrupted(call: Callable[[], None], chance: random.Random) -> KeyboardInterrupt | None:
    in_call = False

    def on_ctrl_c(*_: object) -> None:
        if in_call:
            raise KeyboardInterrupt

    signal.signal(signal.SIGINT, on_ctrl_c)
    delay = chance.uniform(0, LATEST_INTERRUPT_SECONDS) * chance.random()
    press = threading.Timer(delay, os.kill, [os.getpid(), signal.SIGINT])
    press.start()
    try:
        in_call = True
        call()
    except KeyboardInterrupt as error:
        return error
    finally:
        in_call = False
        press.cancel()
        press.join()
    return None
