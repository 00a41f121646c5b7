"""Stands in for `repotune lsp`, and passes an editor's messages to a test's own server at the port that is named."""

import os
import socket
import sys
import threading


def pass_back(connection):
    while data := connection.recv(65536):
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
    os._exit(0)


if __name__ == "__main__":
    server = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
    server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    threading.Thread(target=pass_back, args=(server,), daemon=True).start()
    while data := os.read(0, 65536):
        server.sendall(data)
