"""A payment provider on loopback that fails, stalls and loses replies."""

import json
import random
import time
from collections import Counter, defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Lock

FATES = {
    "charge": 60,
    "busy": 15,
    "decline": 4,
    "lose the request": 8,
    "lose the reply": 9,
    "stall": 4,
}
STALL_SECONDS = 0.4


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        call = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        fate = self.server.receive(call)
        if fate == "down":
            self.send_response(503)
            self.end_headers()
            self.wfile.write(b'"down"')
        if fate in ("lose the request", "down"):
            return
        if fate == "stall":
            time.sleep(STALL_SECONDS)
        status, body = self.server.apply(call, fate)
        if fate not in ("lose the reply", "stall"):
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    def log_message(self, *arguments):
        pass


class Provider(ThreadingHTTPServer):
    """Dedupes the calls that carry a key, and no others.

    While it is down, it refuses a call without looking at the key.
    """

    daemon_threads = False
    request_queue_size = 64

    def __init__(self, seed):
        super().__init__(("127.0.0.1", 0), Handler)
        self.seed = seed
        self.lock = Lock()
        self.fates = Counter()
        self.attempts = defaultdict(list)
        self.charges = defaultdict(list)
        self.answers = {}
        self.voided = Counter()
        self.is_down = False
        self.saves_busy = True

    def handle_error(self, request, address):
        self.fates["worker gone"] += 1

    def receive(self, call):
        dice = random.Random(f"{self.seed} provider {call['cart']} {call['attempt']}")
        (fate,) = dice.choices(list(FATES), FATES.values())
        if self.is_down and fate != "lose the request":
            fate = "down"
        with self.lock:
            self.fates[fate] += 1
            self.attempts[call["cart"]].append(call["attempt"])
        return fate

    def apply(self, call, fate):
        with self.lock:
            if call["attempt"] <= self.voided[call["cart"]]:
                return 410, "void"
            if call["key"] is None:
                return self.decide(call["cart"], fate)
            if call["key"] not in self.answers:
                if fate == "busy" and not self.saves_busy:
                    return self.decide(call["cart"], fate)
                self.answers[call["key"]] = self.decide(call["cart"], fate)
            return self.answers[call["key"]]

    def decide(self, cart, fate):
        if fate in ("busy", "decline"):
            return {"busy": 503, "decline": 402}[fate], fate
        self.charges[cart].append(f"ch-{cart}-{len(self.charges[cart])}")
        return 200, self.charges[cart][-1]

    def void_and_look_up(self, cart, attempt):
        """Makes sure that an attempt cannot land any more, and gives any charge."""
        with self.lock:
            self.voided[cart] = max(self.voided[cart], attempt)
            return next(iter(self.charges[cart]), None)
