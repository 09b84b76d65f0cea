"""A network that loses replies."""

import selectors
import socket
import socketserver
from contextlib import contextmanager, suppress
from threading import Thread


class Link(socketserver.BaseRequestHandler):
    def handle(self):
        with self.server.connect() as far, suppress(ConnectionError):
            with selectors.DefaultSelector() as selector:
                selector.register(self.request, selectors.EVENT_READ, far)
                selector.register(far, selectors.EVENT_READ, self.request)
                while True:
                    ready, _ = selector.select()[0]
                    data = ready.fileobj.recv(65536)
                    if not data or ready.fileobj is far and self.server.loses_reply():
                        return
                    ready.data.sendall(data)


@contextmanager
def relay_to(address):
    """Listens on loopback.  It hangs up instead of replying while loses_reply()."""

    def connect():
        far = socket.socket(socket.AF_UNIX)
        far.connect(address)
        return far

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Link) as relay:
        relay.daemon_threads = True
        relay.connect = connect
        relay.loses_reply = lambda: False
        relay.port = relay.server_address[1]
        Thread(target=relay.serve_forever, args=[0.01]).start()
        try:
            yield relay
        finally:
            relay.shutdown()
