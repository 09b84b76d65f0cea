"""A relay in front of a server's Unix socket, which counts round trips."""

import socket
import time
from contextlib import suppress
from select import select
from threading import Thread


class Relay:
    """Clients reach the server by setting PGHOST to `folder`.

    A trip begins when a client sends after it has received.  The relay holds each
    one up for `delay` seconds, as a network would.
    """

    def __init__(self, server_folder, folder, delay=0):
        self.trips, self.delay = 0, delay
        self.target = f"{server_folder}/.s.PGSQL.5432"
        self.listener = socket.create_server(
            f"{folder}/.s.PGSQL.5432", family=socket.AF_UNIX
        )
        Thread(target=self.serve, daemon=True).start()

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()

    def serve(self):
        with suppress(OSError):
            while True:
                client, _ = self.listener.accept()
                Thread(target=self.carry, args=[client], daemon=True).start()

    def carry(self, client):
        answered = True
        with suppress(OSError), client, socket.socket(socket.AF_UNIX) as server:
            server.connect(self.target)
            while True:
                source = select([client, server], [], [])[0][0]
                if not (data := source.recv(65536)):
                    return
                if source is client and answered:
                    self.trips += 1
                    time.sleep(self.delay)
                    data += recv_all(client)
                answered = source is server
                (client if answered else server).sendall(data)


def recv_all(client):
    """Takes whatever else the client sends without waiting for an answer."""
    data = b""
    while select([client], [], [], 0)[0] and (more := client.recv(65536)):
        data += more
    return data
