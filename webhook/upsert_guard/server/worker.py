"""A gunicorn worker with one thread per connection.

gunicorn's gthread worker shares a fixed pool and has no read time-out, so a few stalled peers can hold up admission.
"""

import os
import select
import socket
import threading
import time
from contextlib import suppress
from typing import Any

from gunicorn.workers.base import Worker

from upsert_guard.server.connection import READ_SECONDS, Connection
from upsert_guard.server.replica import Replica

MAX_CONNECTIONS = 900
# A kept-alive connection gets this long to send one more request, whose answer tells the peer to close.
LINGER_SECONDS = 1.5


class ThreadPerConnection(Worker):  # type: ignore[misc]
    wsgi: Replica
    alive: bool

    def run(self) -> None:
        self.connections: set[Connection] = set()
        self.tls_listener, self.plain_listener = (each.sock for each in self.sockets)
        self.tls_listener.setblocking(False)
        self.plain_listener.setblocking(False)
        self.wsgi.start()
        while self.alive and self.ppid == os.getppid():
            self._accept_for(0.5)
        self._drain()
        self._exit()

    def handle_quit(self, _signal: int, _frame: Any) -> None:
        self._exit()

    def _exit(self) -> None:
        self.wsgi.stop()
        os._exit(0)  # Threads that wait on a slow API server must not hold up the exit.

    def _drain(self) -> None:
        self.wsgi.stopping = True
        until = time.monotonic() + self.wsgi.config.shutdown_delay.total_seconds()
        while self._accept_for(0.05) or time.monotonic() < until:
            if time.monotonic() > until + LINGER_SECONDS:
                break
        self.tls_listener.close()
        self.plain_listener.close()
        closed = time.monotonic()
        while self.connections and (waited := time.monotonic() - closed) < READ_SECONDS:
            if waited > LINGER_SECONDS and not any(each.busy for each in self.connections.copy()):
                break
            self.notify()
            time.sleep(0.02)

    def _accept_for(self, seconds: float) -> bool:
        self.notify()
        # Until there is a certificate, connections wait in the backlog.
        tls = self.wsgi.serving.context
        listeners = [self.plain_listener, *([self.tls_listener] if tls else [])]
        ready, _, _ = select.select([*listeners, self.PIPE[0]], [], [], seconds if tls else 0.05)
        for listener in ready:
            if listener == self.PIPE[0]:
                os.read(listener, 64)
            else:
                self._accept(listener)
        return any(listener in ready for listener in listeners)

    def _accept(self, listener: socket.socket) -> None:
        try:
            sock, _ = listener.accept()
        except OSError:
            time.sleep(0.01)  # Out of descriptors, or the peer has left.
            return
        secure = listener is self.tls_listener
        replica = self.wsgi
        connection = Connection(sock, replica.admission_app if secure else replica.probe_app, lambda: replica.stopping)

        def serve() -> None:
            try:
                connection.serve(replica.serving.context if secure else None)
            finally:
                self.connections.discard(connection)

        if len(self.connections) < MAX_CONNECTIONS:
            self.connections.add(connection)
            with suppress(RuntimeError):  # The system has no thread to spare.
                threading.Thread(target=serve, daemon=True).start()
                return
        self.connections.discard(connection)
        sock.close()
