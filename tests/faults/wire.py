"""A RESP2 connection that never retries, so that the outcome of each request is known for what it is."""

import socket

PASSWORD = "only-inside-the-lab"


class Refusal(str):
    """An error reply."""


def encode(words):
    parts = [str(word).encode() for word in words]
    return b"*%d\r\n%b" % (len(parts), b"".join(b"$%d\r\n%b\r\n" % (len(part), part) for part in parts))


class Connection:
    """Any method may raise OSError, after which the connection is of no use."""

    def __init__(self, address, timeout):
        self.address = address
        self.epoch = None  # In which the node was leading when it was asked, if it was.
        host, port = address.rsplit(":", 1)
        self.socket = socket.create_connection((host, int(port)), timeout)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.input = self.socket.makefile("rb")
        self.call("AUTH", PASSWORD)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()

    def close(self):
        self.input.close()
        self.socket.close()

    def send(self, commands):
        self.socket.sendall(b"".join(map(encode, commands)))

    def receive(self):
        line = self.input.readline()
        if not line.endswith(b"\r\n"):
            raise ConnectionError("the connection was closed")
        sign, text = line[:1], line[1:-2].decode()
        if sign == b"+":
            return text
        if sign == b"-":
            return Refusal(text)
        number = int(text)
        if sign == b":":
            return number
        if number < 0:
            return None
        if sign == b"*":
            return [self.receive() for _ in range(number)]
        data = self.input.read(number + 2)
        if len(data) < number + 2:
            raise ConnectionError("the connection was closed within a reply")
        return data[:-2].decode()

    def call(self, *words):
        """For what is not part of a history. An error reply is raised."""
        self.send([words])
        reply = self.receive()
        if isinstance(reply, Refusal):
            raise ConnectionError(f"{self.address} answered {words[0]} with {reply}")
        return reply

    def info(self, section):
        return dict(line.split(":", 1) for line in self.call("INFO", section).splitlines() if ":" in line)


def fields(flat):
    return dict(zip(flat[::2], flat[1::2]))
