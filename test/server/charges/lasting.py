"""Runs the Python adapter's worker for ever, and is killed along the way.

    lasting.py SEED PORT

It prints each mishap, and ends with an error if the worker does.
"""

import sys
import time

import psycopg
from shop import make_effects
from worker import keep_alive


class NoStop:
    """Notes that the worker's loop has begun."""

    was_asked = False

    def is_set(self):
        self.was_asked = True
        return False


def work(seed, port):
    """A process that replaces a killed one may begin while the database is down."""
    (charge, _), stop = make_effects(seed, port, delay=None), NoStop()
    while True:
        try:
            charge.work(psycopg.connect(), stop=stop, concurrency=4)
        except psycopg.OperationalError:
            if stop.was_asked:
                raise
            time.sleep(0.05)


if __name__ == "__main__":
    keep_alive(work, sys.argv[1], int(sys.argv[2]))
