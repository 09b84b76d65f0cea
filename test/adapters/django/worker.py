import signal
import sys
from threading import Event

import django
from django.db import connection


def main(command, key=1, scope=None):
    from shop.models import charge

    if command == "drain":
        charge.drain(connection)
    elif command == "work":
        stop = Event()
        signal.signal(signal.SIGTERM, lambda *_: stop.set())
        charge.work(connection, stop=stop, concurrency=int(key))
    else:
        print(charge.resolve(connection, key, 1, command, scope=scope, note="found"))


django.setup()
main(*sys.argv[1:])
