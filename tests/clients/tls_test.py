import contextlib
import os
import select
import shutil
import signal
import socket
import ssl
import subprocess
import tempfile
import time
from pathlib import Path

import redis
from program import ProgramTestCase, receive


class TlsTest(ProgramTestCase):
    @classmethod
    def setUpClass(cls):
        cls.keys = Path(cls.enterClassContext(tempfile.TemporaryDirectory(prefix="millrace-test-")))
        subprocess.run([Path(__file__).with_name("certificates.sh")], cwd=cls.keys, check=True)

    def setUp(self):
        super().setUp()
        shutil.copytree(self.keys, self.folder, dirs_exist_ok=True)

    def launch_tls(self, *flags, **variables):
        self.launch("--port=off", "--tls-port=0", "--tls-cert-file=server.crt", "--tls-key-file=server.key",
                    "--tls-ca-cert-file=ca.crt", *flags, **variables)

    def start(self, *flags, **variables):
        self.launch_tls(*flags, **variables)
        self.port = int(self.await_log(r"Ready to accept TLS connections on 127.0.0.1:(\d+)")[1])

    def client(self):
        client = redis.Redis("127.0.0.1", self.port, ssl=True, ssl_ca_certs=self.keys / "ca.crt",
                             ssl_certfile=self.keys / "client.crt", ssl_keyfile=self.keys / "client.key")
        self.addCleanup(client.connection_pool.disconnect)
        return client

    def connect(self, name="client", version=ssl.TLSVersion.TLSv1_3):
        context = ssl.create_default_context(cafile=self.keys / "ca.crt")
        context.maximum_version = version
        if name:
            context.load_cert_chain(self.keys / f"{name}.crt", self.keys / f"{name}.key")
        plain = socket.create_connection(("127.0.0.1", self.port), timeout=60)
        return self.enterContext(context.wrap_socket(plain, server_hostname="127.0.0.1", suppress_ragged_eofs=False))

    def is_served(self, *arguments):
        try:
            connection = self.connect(*arguments)
            connection.sendall(b"PING\r\n")
            return connection.recv(99) == b"+PONG\r\n"
        except (ssl.SSLError, ConnectionError):
            return False

    def served_name(self):
        return self.connect().getpeercert()["subject"][0][0][1]

    def blocked_worker(self, client):
        worker = self.connect()
        worker.sendall(b"BLPOP q 0\r\n")
        while client.info("clients")["blocked_clients"] == 0:
            pass
        return worker

    def await_value(self, client, key, value):
        deadline = time.monotonic() + 60
        while time.monotonic() < deadline:
            with contextlib.suppress(redis.BusyLoadingError):
                if client.get(key) == value:
                    return
            time.sleep(0.005)
        self.fail(self.log())

    def test_redis_cli(self):
        self.start()
        command = ["redis-cli", "-p", str(self.port), "--tls", "--cacert", "ca.crt", "--cert", "client.crt", "--key",
                   "client.key", "--pipe"]
        done = subprocess.run(command, input="RPUSH q x\r\n" * 20000, cwd=self.folder, capture_output=True, text=True)
        self.assertIn("errors: 0, replies: 20000", done.stdout)
        self.assertNotIn("Ready to accept connections", self.log())

    def test_a_large_value_and_a_pipeline_written_before_any_read_come_back_whole(self):
        self.start()
        values = [os.urandom(size) for size in [12_000_000, *range(16_370, 16_400), *range(2000), *[70_000] * 100]]
        pipeline = self.client().pipeline(transaction=False)
        for value in values:
            pipeline.echo(value)
        self.assertTrue(pipeline.execute() == values)

    def test_subscribers_get_every_message_and_one_that_stops_reading_is_dropped(self):
        self.start("--pubsub-output-limit=2mb")
        publisher, stalled = self.client(), self.connect()
        stalled.sendall(b"SUBSCRIBE news\r\n")
        stalled.recv(99)
        reader = publisher.pubsub()
        reader.subscribe("news")
        reader.get_message(timeout=60)
        receivers = 2
        while receivers == 2:
            message = os.urandom(500_000)
            receivers = publisher.publish("news", message)
            self.assertTrue(reader.get_message(timeout=60)["data"] == message)
        self.assertEqual(publisher.pubsub_numsub("news"), [(b"news", 1)])

    def test_a_worker_that_has_hung_up_takes_no_job(self):
        self.start()
        client, producer = self.client(), self.connect()
        worker = self.blocked_worker(client)
        self.broker.send_signal(signal.SIGSTOP)
        os.waitpid(self.broker.pid, os.WUNTRACED)
        producer.sendall(b"RPUSH q job\r\n")
        worker.close()
        self.broker.send_signal(signal.SIGCONT)
        self.assertEqual(producer.recv(99), b":1\r\n")
        self.assertEqual(client.llen("q"), 1)

    def test_a_job_on_its_way_arrives_despite_a_shutdown(self):
        self.start()
        client, job = self.client(), os.urandom(12_000_000)
        worker = self.blocked_worker(client)
        client.rpush("q", job)
        self.broker.terminate()
        self.await_log("Shutting down")
        self.assertTrue(receive(worker).endswith(job + b"\r\n"))
        self.assertEqual(self.broker.wait(), 0)

    def test_a_client_that_sends_during_its_own_long_script_is_answered_after_it(self):
        self.start("--lua-time-limit=1")
        client, runaway = self.client(), self.connect()
        runaway.sendall(b"EVAL 'while true do end' 0\r\n")
        with self.assertRaisesRegex(redis.ResponseError, "BUSY"):
            while client.ping():
                pass
        runaway.sendall(b"ECHO after\r\nQUIT\r\n")
        client.script_kill()
        self.assertRegex(receive(runaway), rb"killed.*\r\n\$5\r\nafter\r\n\+OK\r\n")

    def test_only_certificates_of_the_authority_are_let_in(self):
        for mode, expected in [("yes", [True, False, False]), ("optional", [True, True, False]), ("no", [True] * 3)]:
            self.start("--tls-auth-clients", mode)
            for version in [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3]:
                self.assertEqual([self.is_served(name, version) for name in ["client", None, "stranger"]], expected)

    def test_a_certificate_logs_its_user_in_only_when_asked_to(self):
        (self.folder / "users.acl").write_text("user default on >pw +@all\nuser client on +acl|whoami\n")
        self.start("--aclfile=users.acl", "--tls-auth-clients=optional")
        admin = self.client()
        admin.connection_pool.connection_kwargs["password"] = "pw"

        def who(name):
            connection = self.connect(name)
            connection.sendall(b"ACL WHOAMI\r\nQUIT\r\n")
            return receive(connection).split()[:2]

        nobody = [b"-NOAUTH", b"Authentication"]
        self.assertEqual(who("client"), nobody)
        admin.config_set("tls-auth-clients-user", "CN")
        self.assertEqual([who(name) for name in ["client", "renewed", None]], [[b"$6", b"client"], nobody, nobody])
        admin.execute_command("ACL SETUSER client off")
        self.assertEqual(who("client"), nobody)
        self.assertEqual([entry["username"] for entry in admin.acl_log()], ["client", "renewed"])

    def test_a_client_that_does_not_log_in_gives_up_its_place(self):
        self.start("--maxclients=1", MILLRACE_REQUIREPASS="pw")
        stranger = self.connect()
        stranger.sendall(b"PING\r\n")
        self.assertIn(b"NOAUTH", stranger.recv(99))
        client = self.client()
        client.connection_pool.connection_kwargs["password"] = "pw"
        while True:
            with contextlib.suppress(redis.ConnectionError):
                self.assertEqual(client.info("clients")["connected_clients"], 1)
                break
            select.select([stranger], [], [], 0.25)
        self.assertEqual(stranger.recv(99), b"")

    def test_versions_can_be_narrowed(self):
        self.start("--tls-protocols=TLSv1.3")
        self.assertFalse(self.is_served("client", ssl.TLSVersion.TLSv1_2))
        self.assertTrue(self.is_served("client"))

    def test_a_client_without_tls_runs_nothing_and_is_named_in_the_log(self):
        self.start()
        with self.assertRaises(redis.RedisError):
            redis.Redis("127.0.0.1", self.port).set("k", "v")
        self.await_log("is the client set up for TLS")
        self.assertEqual(self.client().dbsize(), 0)

    def test_a_client_past_the_limit_is_told_so(self):
        self.start("--maxclients=1")
        self.assertTrue(self.is_served())
        self.assertEqual(self.connect().recv(99), b"-ERR max number of clients reached\r\n")

    def test_certificates_are_reloaded_and_a_bad_one_changes_nothing(self):
        self.start()
        client = self.client()
        shutil.copy(self.keys / "renewed.crt", self.folder / "server.crt")
        self.broker.send_signal(signal.SIGHUP)
        self.await_log("stay in force: .* is not the key")
        self.assertEqual(self.served_name(), "server")
        shutil.copy(self.keys / "renewed.key", self.folder / "server.key")
        self.broker.send_signal(signal.SIGHUP)
        self.await_log("(?s)stay in force.*Loaded the certificate")
        self.assertEqual(self.served_name(), "renewed")

        with self.assertRaisesRegex(redis.ResponseError, "No such file"):
            client.config_set("tls-cert-file", "none.crt")
        self.assertEqual(client.config_get("tls-cert-file"), {"tls-cert-file": "server.crt"})
        client.config_set("tls-ca-cert-file", "other-ca.crt")
        self.assertEqual([self.is_served("client"), self.is_served("stranger"), client.ping()], [False, True, True])

    def test_the_http_port_has_the_same_rules_and_follows_a_reload(self):
        self.start("--http-port=0")
        client = self.client()
        self.port = int(client.config_get("http-port")["http-port"])

        def is_healthy(name):
            try:
                connection = self.connect(name)
                connection.sendall(b"GET /healthz HTTP/1.1\r\nHost: 127.0.0.1\r\nConnection: close\r\n\r\n")
                return connection.recv(12) == b"HTTP/1.1 200"
            except (ssl.SSLError, ConnectionError):
                return False

        self.assertEqual([is_healthy(name) for name in ["client", None, "stranger"]], [True, False, False])
        client.execute_command("CONFIG SET tls-cert-file renewed.crt tls-key-file renewed.key")
        self.assertEqual(self.served_name(), "renewed")
        client.config_set("tls-ca-cert-file", "other-ca.crt")
        self.assertEqual([is_healthy(name) for name in ["client", None, "stranger"]], [False, False, True])

    def test_a_copy_takes_a_snapshot_and_a_large_value_logged_in_by_its_certificate(self):
        (self.folder / "users.acl").write_text("user default off\nuser client on ~* +@all\nuser server on +replicate\n")
        self.start("--aclfile=users.acl", "--tls-auth-clients-user=CN")
        original, old, large = self.client(), os.urandom(3_000_000), os.urandom(20_000_000)
        original.set("old", old)
        original.save()
        self.start("--replicaof", f"127.0.0.1:{self.port}")
        copy = self.client()
        self.await_value(copy, "old", old)
        original.set("large", large)
        self.await_value(copy, "large", large)
        self.assertEqual(original.info("replication")["slave0"]["port"], self.port)
        self.assertNotIn("Cannot follow", self.log())

    def test_a_copy_and_its_original_check_each_other_and_a_reload_puts_that_right(self):
        self.start()
        self.client().set("k", "v")
        address = f"127.0.0.1:{self.port}"
        self.start("--replicaof", f"localhost:{self.port}")
        self.await_log("Cannot follow .*hostname mismatch")
        self.start("--replicaof", address, "--tls-cert-file=stranger.crt", "--tls-key-file=stranger.key")
        self.await_log("Cannot follow .*unknown ca")
        self.start("--replicaof", address, "--tls-auth-clients=no", "--tls-ca-cert-file=other-ca.crt")
        self.await_log("Cannot follow .*certificate verify failed")
        copy = self.client()
        self.assertEqual(copy.info("replication")["snapshots_taken"], 0)
        copy.config_set("tls-ca-cert-file", "ca.crt")
        self.await_value(copy, "k", b"v")

    def test_without_authorities_of_its_own_a_copy_trusts_those_of_the_system(self):
        self.start()
        self.client().set("k", "v")
        flags = ["--replicaof", f"127.0.0.1:{self.port}", "--tls-auth-clients=no", "--tls-ca-cert-file", ""]
        self.start(*flags)
        self.await_log("Cannot follow .*certificate verify failed")
        self.start(*flags, SSL_CERT_FILE="ca.crt")
        self.await_value(self.client(), "k", b"v")

    def test_a_copy_with_tls_sends_no_password_to_a_plain_port(self):
        listener = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        self.start("--replicaof", f"127.0.0.1:{listener.getsockname()[1]}", MILLRACE_MASTERAUTH="hunter2")
        plain = self.enterContext(listener.accept()[0])
        plain.sendall(b"-ERR unknown command\r\n")
        self.await_log("is that its tls-port")
        self.assertNotIn(b"hunter2", plain.recv(1 << 20))

    def test_the_password_of_the_key_is_never_shown(self):
        self.start("--tls-key-file=locked.key", "--loglevel=debug", MILLRACE_TLS_KEY_FILE_PASS="hunter2")
        self.assertNotIn("hunter2", f"{self.client().config_get('*')} {self.log()}")

    def test_a_wrong_file_is_named(self):
        for flags, message in [
            (["--tls-cert-file=none"], 'tls-cert-file "none" cannot be read: No such file'),
            (["--tls-cert-file=."], 'tls-cert-file "." is not a file'),
            (["--tls-cert-file=server.key"], "is not a usable PEM certificate"),
            (["--tls-key-file=server.crt"], "is not a PEM private key"),
            (["--tls-key-file=client.key"], "is not the key of the first certificate"),
            (["--tls-key-file=locked.key"], "is encrypted; set tls-key-file-pass"),
            (["--tls-key-file=locked.key", "--tls-key-file-pass=wrong"], "cannot be decrypted"),
            (["--tls-ca-cert-file=ca.key"], "is not a list of PEM certificates"),
        ]:
            self.launch_tls(*flags)
            self.assertEqual(self.broker.wait(), 2)
            self.assertIn(message, self.log())
