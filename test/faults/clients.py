"""Clients that place orders, retry them, and record every answer that they get."""

import multiprocessing
import pickle
import random
import socket
import time

import psycopg

from cluster import PATIENCE_SECONDS, Session, wait_until
from ways import NO_REPLY, answers_to, order_numbered

LOGINS = ["read_committed", "repeatable_read", "serializable"]
CLIENTS = 2 * len(LOGINS)

# Lost connections, cancels and shutdowns, serialization failures and deadlocks
TRANSIENT = (NO_REPLY, "08", "57", "40")

CUT_CHANCE = 0.002
GIVE_UP_CHANCE = 0.05

processes = multiprocessing.get_context("fork")


class Client:
    """One connection at a time, and the answers that have come over them all."""

    def __init__(self, way, session=None, seed=0):
        self.way = way
        self.session = session
        self.random = random.Random(seed)
        self.history = []

    def before_commit(self):
        pass

    def attempt(self, order):
        """Returns the outcome for this order."""
        answers = answers_to(self.way, self, order)
        self.history += answers
        return answers[0].outcome


class RestlessClient(Client):
    """Shares a run of order numbers with the others, so that they collide."""

    def __init__(self, load, index):
        super().__init__(load.way, seed=f"{load.seed}/{index}")
        self.load = load
        self.login = LOGINS[index % len(LOGINS)]
        self.turn = index + index // len(LOGINS)

    def next_host(self):
        """Where there are several servers, each connection goes to the next."""
        hosts = self.load.hosts.value.decode().split()
        self.turn += 1
        return hosts[self.turn % len(hosts)]

    def before_commit(self):
        """Sometimes closes the socket for reading, so the commit's reply is lost."""
        if self.random.random() < CUT_CHANCE:
            with socket.fromfd(
                self.session.fileno(), socket.AF_UNIX, socket.SOCK_STREAM
            ) as connection:
                connection.shutdown(socket.SHUT_RD)
            add_one(self.load.cuts)

    def is_connected(self):
        if self.session is None or self.session.closed:
            try:
                self.session = Session.connect(
                    host=self.next_host(),
                    dbname="postgres",
                    user=self.login,
                    application_name="client",
                    autocommit=True,
                    prepare_threshold=0 if self.load.prepares else None,
                )
            except psycopg.OperationalError:
                time.sleep(0.02)
                return False
        return True

    def next_number(self):
        """A new order, one that is probably in flight, or any of the past"""
        draw = self.random.random()
        if draw < 0.4:
            return add_one(self.load.newest)
        newest = self.load.newest.value
        if draw < 0.9:
            return max(0, newest - self.random.randrange(3))
        return self.random.randint(0, newest)

    def place(self, order):
        while not self.load.stopping.is_set():
            if not self.is_connected():
                continue
            outcome = self.attempt(order)
            add_one(self.load.calls)
            if not outcome.startswith(self.load.transient):
                return
            if self.random.random() < GIVE_UP_CHANCE:
                return

    def run(self, pipe):
        while not self.load.stopping.is_set():
            self.place(order_numbered(self.next_number()))
        pipe.send_bytes(pickle.dumps(self.history))


def add_one(counter):
    with counter.get_lock():
        counter.value += 1
        return counter.value


class Load:
    """Clients that run for as long as a "with" block, and then leave a history."""

    def __init__(self, server, way, seed, prepares=True, transient=TRANSIENT):
        self.way, self.seed = way, seed
        self.prepares, self.transient = prepares, transient
        self.hosts = processes.Array("c", 1024)
        self.calls, self.cuts, self.newest = (processes.Value("q") for _ in range(3))
        self.stopping = processes.Event()
        self.clients = []
        self.history = []
        self.aim_at(server)

    def aim_at(self, *servers):
        self.hosts.value = b" ".join(bytes(server.home) for server in servers)

    def __enter__(self):
        for index in range(CLIENTS):
            ours, theirs = processes.Pipe(duplex=False)
            client = RestlessClient(self, index)
            process = processes.Process(target=client.run, args=[theirs], daemon=True)
            process.start()
            theirs.close()
            self.clients.append((process, ours))
        return self

    def __exit__(self, failure, *_):
        self.stopping.set()
        try:
            for _, pipe in [] if failure else self.clients:
                assert pipe.poll(PATIENCE_SECONDS), "a client hangs"
                self.history += pickle.loads(pipe.recv_bytes())
        finally:
            for process, pipe in self.clients:
                process.kill()
                process.join()
                pipe.close()

    def wait_for(self, calls):
        """Returns once so many more calls have been made."""
        goal = self.calls.value + calls
        while (made := self.calls.value) < goal:
            assert all(process.is_alive() for process, _ in self.clients)
            wait_until(lambda: self.calls.value > made, "a client is answered")
