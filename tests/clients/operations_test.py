import signal
import socket
import stat

import redis
from program import ProgramTestCase, receive


class OperationsTest(ProgramTestCase):
    def start(self, *flags, **variables):
        self.launch("--port=off", "--unixsocket=s", *flags, **variables)
        self.await_log("Ready to accept connections on s\n")
        return self.client()

    def client(self):
        client = redis.Redis(unix_socket_path=str(self.folder / "s"))
        self.addCleanup(client.connection_pool.disconnect)
        return client

    def connect(self, request=None):
        connection = self.enterContext(socket.socket(socket.AF_UNIX))
        connection.settimeout(60)
        connection.connect(str(self.folder / "s"))
        if request:
            connection.sendall(request)
        return connection

    def test_a_unix_socket_is_private_and_goes_with_the_server(self):
        client, path = self.start(), self.folder / "s"
        self.assertEqual(stat.S_IMODE(path.stat().st_mode), 0o600)
        self.assertEqual(client.client_list()[0]["addr"], "s:0")
        self.broker.terminate()
        self.assertEqual(self.broker.wait(), 0)
        self.assertFalse(path.exists())

    def test_only_a_dead_servers_socket_is_replaced(self):
        self.start().set("whose", "first")
        first = self.broker
        self.launch("--port=off", "--unixsocket=s")
        self.await_log("Address already in use")
        self.assertEqual(self.client().get("whose"), b"first")

        first.kill()
        first.wait()
        self.assertIsNone(self.start("--unixsocketperm=660").get("whose"))
        self.assertEqual(stat.S_IMODE((self.folder / "s").stat().st_mode), 0o660)

        (self.folder / "notes").write_text("kept")
        self.launch("--port=off", "--unixsocket=notes")
        self.await_log("a file that is no socket is there")
        self.assertEqual((self.folder / "notes").read_text(), "kept")

    def test_timeout_spares_the_clients_that_wait(self):
        client = self.start()
        worker, subscriber = self.connect(b"BLPOP q 0\r\n"), self.connect(b"SUBSCRIBE news\r\n")
        idle = self.connect(b"PING\r\n")
        client.config_set("timeout", 1)
        self.assertEqual(receive(idle), b"+PONG\r\n")
        self.assertEqual(self.client().pipeline().rpush("q", "job").publish("news", "x").execute(), [1, 1])
        self.assertIn(b"job", worker.recv(99))
        self.assertIn(b"news", subscriber.recv(99))

    def test_maxclients_changes_at_once(self):
        client = self.start()
        client.config_set("maxclients", 1)
        self.assertEqual(receive(self.connect()), b"-ERR max number of clients reached\r\n")
        with self.assertRaisesRegex(redis.ResponseError, "the limit on open files"):
            client.config_set("maxclients", 2**40)
        client.config_set("maxclients", 2)
        self.assertEqual(self.connect(b"PING\r\n").recv(99), b"+PONG\r\n")

    def test_the_log_file_is_opened_again_and_a_message_is_one_line(self):
        self.launch("--port=off", "--unixsocket=a\nforged", "--logfile=log")
        self.log_file = self.folder / "log"
        self.await_log(r"Ready to accept connections on a\\nforged\n")
        rotated = self.log_file.rename(self.folder / "log.1")
        self.broker.send_signal(signal.SIGHUP)
        self.await_log("SIGHUP")
        self.broker.terminate()
        self.await_log("All data is saved")
        self.assertNotIn("Shutting down", rotated.read_text())

    def test_systemd_is_told_of_readiness_and_stopping(self):
        manager = self.enterContext(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        manager.settimeout(60)
        manager.bind(str(self.folder / "notify"))
        self.start(NOTIFY_SOCKET=str(self.folder / "notify"))
        self.assertEqual(manager.recv(99), b"READY=1")
        self.broker.terminate()
        self.assertEqual(manager.recv(99), b"STOPPING=1")
