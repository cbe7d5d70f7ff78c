"""What the tests of `Child` have a child do."""

import os
import time

from convert.children import timer


def import_numpy(parent):
    parent.receive(None)
    import numpy as np

    parent.send({"stdin": os.read(0, 1), "sum": int(np.arange(3).sum())})


def hold(parent):
    held = b"x" * parent.receive(int)
    time.sleep(0.2)
    parent.send(len(held))


def hoard(parent):
    held = b"x" * parent.receive(int)
    parent.receive(None)
    parent.send(len(held))


def spin(parent):
    timer._HAS_TIMER = parent.receive(bool)

    def forever():
        try:
            with timer.processor_limit(0.05):
                while True:
                    pass
        except timer.OutOfTime:
            return "out of time"

    def sleep():
        with timer.processor_limit(0.1):
            time.sleep(0.3)
        return "slept"

    def go_on():
        with timer.processor_limit(0.1):
            pass
        end = time.process_time() + 0.2
        while time.process_time() < end:
            pass
        return "went on"

    parent.send([forever(), sleep(), forever(), go_on()])


def fail(parent):
    raise ValueError(parent.receive(str))
