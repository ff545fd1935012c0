"""The HTTP port as curl, Prometheus and health checks meet it. dashboard.test.js has the browser."""

import base64
import http.client
import json
import os
import re
import signal
import socket
import ssl
import subprocess
import tempfile
import time
import unittest
from pathlib import Path
from urllib.parse import urlencode

import redis

ACTION = {"X-Requested-With": "millrace"}


def basic(user, password):
    return {"Authorization": "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()}


def samples_of(test, text):
    """Checks a page of metrics, and gives each series' value."""
    checked = subprocess.run(["promtool", "check", "metrics"], input=text, capture_output=True, text=True)
    test.assertEqual((checked.returncode, checked.stdout + checked.stderr), (0, ""))
    lines = [line for line in text.split("\n") if line and not line.startswith("#")]
    samples = {name: float(value) for name, value in (line.rsplit(" ", 1) for line in lines)}
    test.assertEqual(len(samples), len(lines))
    test.assertTrue(all(name.startswith("millrace_") for name in samples))
    return samples


class HttpTestCase(unittest.TestCase):
    def setUp(self):
        self.folder = self.enterContext(tempfile.TemporaryDirectory(prefix="millrace-test-"))

    def launch(self, *flags):
        command = [os.environ["MILLRACE"], "--dir", f"{self.folder}/data", *flags]
        self.broker = self.enterContext(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
        self.addCleanup(self.broker.kill)
        self.log = ""

    def await_log(self, pattern):
        while not (found := re.search(pattern, self.log)):
            line = self.broker.stderr.readline()
            self.assertTrue(line, self.log)
            self.log += line
        return found

    def start(self, *flags, password=None):
        self.launch("--port", "0", "--http-port", "0", *flags)
        self.http_port = int(self.await_log(r"The dashboard is at http://127.0.0.1:(\d+)")[1])
        self.port = int(self.await_log(r"Ready to accept connections on 127.0.0.1:(\d+)")[1])
        self.client = self.enterContext(redis.Redis(port=self.port, password=password))
        self.run_command = self.client.execute_command

    def restart(self):
        self.broker.kill()
        self.broker.wait()
        self.start()

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.http_port, timeout=60)

    def fetch(self, path, headers={}, method="GET", **query):
        connection = self.connect()
        try:
            connection.request(method, path + ("?" + urlencode(query) if query else ""), headers=headers)
            response = connection.getresponse()
            response.text = response.read().decode()
            return response
        finally:
            connection.close()

    def status(self, *arguments, **query):
        return self.fetch(*arguments, **query).status

    def api(self, path, headers={}, method="GET", **query):
        response = self.fetch("/api/" + path, {**ACTION, **headers}, method, **query)
        self.assertEqual(response.status, 200, response.text)
        return json.loads(response.text)

    def scrape(self):
        return samples_of(self, self.fetch("/metrics").text)

    def until(self, condition):
        """The deadline only keeps a failure from hanging."""
        deadline = time.monotonic() + 60
        while not (result := condition()):
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.02)
        return result

    def open_socket(self, port):
        return self.enterContext(socket.create_connection(("127.0.0.1", port), timeout=60))

    def send_raw(self, request):
        connection = self.open_socket(self.http_port)
        connection.sendall(request)
        return connection.recv(4096)


class GuardTest(HttpTestCase):
    def test_only_its_own_names_are_served(self):
        self.start("--http-hosts", "Broker.example")
        for host in ["localhost", "LOCALHOST:1", "10.1.2.3:8379", "[::1]:8379", "broker.example", "broker.example.:80"]:
            self.assertEqual(self.status("/metrics", {"Host": host}), 200, host)
        for host in ["evil.example", "localhost.evil.example", "127.0.0.1.evil.example", "x.broker.example", "[evil]"]:
            for path in ["/", "/metrics", "/api/queues", "/healthz"]:
                self.assertEqual(self.status(path, {"Host": host}), 403, host)
        self.assertIn(b" 403 ", self.send_raw(b"GET / HTTP/1.1\r\nHost: localhost\r\nHost: evil.example\r\n\r\n"))
        self.assertIn(b" 200 ", self.send_raw(b"GET /healthz HTTP/1.0\r\n\r\n"))

    def test_other_sites_can_neither_read_nor_act(self):
        self.start()
        self.run_command("QDELAY", "later", "m", "IN", 3_600_000, "RPUSH", "q", "x")
        message = {"key": "later", "member": "m"}
        foreign = [{"Origin": "http://evil.example"}, {"Origin": "null"}, {"Origin": "http://127.0.0.1:1"},
                   {"Sec-Fetch-Site": "cross-site"}, {"Sec-Fetch-Site": "same-site"}]
        for headers in foreign:
            self.assertEqual(self.status("/api/cancel", {**ACTION, **headers}, "POST", **message), 403, headers)
            self.assertEqual(self.status("/api/queues", headers), 403, headers)
        self.assertEqual(self.status("/api/cancel", {}, "POST", **message), 403)
        self.assertEqual(self.status("/api/cancel", ACTION, "GET", **message), 405)
        self.assertEqual(self.client.zcard("later"), 1)

        self.assertEqual(self.status("/", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "iframe"}), 403)
        page = self.fetch("/", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"})
        self.assertEqual(page.status, 200)
        self.assertIn("default-src 'none'", page.headers["Content-Security-Policy"])
        self.api("cancel", {"Origin": f"http://127.0.0.1:{self.http_port}"}, "POST", **message)
        self.assertEqual(self.client.zcard("later"), 0)

    def test_bad_requests_get_errors(self):
        self.start()
        self.assertIn(b" 431 ", self.send_raw(b"GET / HTTP/1.1\r\n" + b"A: b\r\n" * 3000))
        self.assertIn(b" 413 ", self.send_raw(b"POST /api/run HTTP/1.1\r\nContent-Length: 9999999999\r\n\r\n"))
        self.assertIn(b" 413 ", self.send_raw(b"POST /api/run HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"))
        self.assertIn(b" 400 ", self.send_raw(b"PING\r\n\r\n"))
        self.assertIn(b" 400 ", self.send_raw(b"\r\n\r\n"))
        self.assertEqual(self.status("/", {"Range": "bytes=" + "0-1," * 2000 + "0-1"}), 200)
        self.assertEqual(self.status("/../CMakeLists.txt"), 404)
        self.assertEqual(self.status("/api/queue"), 400)
        for query in [{"sort": "x"}, {"offset": -1}, {"offset": "9" * 30}, {"reverse": 2}]:
            self.assertEqual(self.status("/api/queues", **query), 400, query)
        self.assertEqual(self.status("/api/queue", key="q", db=16), 400)
        self.assertEqual(self.status("/api/group", key=b"\xff", group="g"), 409)

    def test_silent_connections_do_not_keep_others_out(self):
        self.start()
        crowd = [self.open_socket(self.http_port) for _ in range(300)]
        self.assertEqual(self.status("/readyz"), 200)
        self.assertEqual(crowd[0].recv(1), b"")


class UsersTest(HttpTestCase):
    def setUp(self):
        super().setUp()
        self.start("--requirepass", "secret", password="secret")
        for team in ["mine", "theirs"]:
            self.client.rpush(f"{team}:list", f"{team}-payload")
            self.run_command("XGROUP", "CREATE", f"{team}:stream", "g", "$", "MKSTREAM")
            self.run_command("QDELAY", f"{team}:later", "m", "IN", 3_600_000, "RPUSH", f"{team}:list", "x")
        self.run_command("ACL", "SETUSER", "reader", "on", ">p:w", "~mine:*", "&mine:*", "+@read", "+@pubsub")
        self.reader = basic("reader", "p:w")

    def test_only_the_probes_and_the_empty_page_need_no_login(self):
        for path in ["/healthz", "/readyz", "/"]:
            self.assertEqual(self.status(path), 200)
        for headers in [{}, basic("default", "wrong"), basic("nobody", "secret"), {"Authorization": "Bearer x"},
                        {"Authorization": "Basic !"}]:
            for path in "overview queues queue messages groups group schedule clients channels".split():
                self.assertEqual(self.status("/api/" + path, headers, key="mine:list", group="g"), 401, path)
            self.assertIn("Basic", self.fetch("/metrics", headers).headers["WWW-Authenticate"])
            self.assertEqual(self.status("/api/run", {**ACTION, **headers}, "POST", key="mine:later", member="m"), 401)
        self.assertEqual(self.status("/metrics", basic("", "secret")), 200)
        self.assertIn(b"auth", self.run_command("ACL", "LOG")[0])

    def test_a_user_sees_only_what_is_allowed(self):
        listener = self.enterContext(self.client.pubsub())
        listener.subscribe("mine:news", "theirs:news")
        listener.get_message(timeout=60)
        for path in ["/metrics", "/api/overview", "/api/queues", "/api/groups", "/api/schedule", "/api/channels"]:
            self.assertIn("theirs", self.fetch(path, basic("default", "secret")).text, path)
            text = self.fetch(path, self.reader).text
            self.assertIn("mine", text, path)
            self.assertNotIn("theirs", text, path)
        self.assertIn("millrace_queues 3\n", self.fetch("/metrics", self.reader).text)
        self.assertNotIn("memory", self.fetch("/metrics", self.reader).text)
        self.assertEqual(self.api("messages", self.reader, key="mine:list")["rows"][0]["value"], "mine-payload")
        for path in ["queue", "messages", "group", "clients"]:
            self.assertEqual(self.status("/api/" + path, self.reader, key="theirs:stream", group="g"), 403, path)
        self.assertEqual(self.status("/api/messages", self.reader, key="mine:list", db=1), 403)
        for kind, name in [("channel", "theirs:news"), ("pattern", "*")]:
            tail = {"id": 1, "kind": kind, "name": name}
            self.assertEqual(self.status("/api/tail", {**ACTION, **self.reader}, "POST", **tail), 403)

    def test_the_documented_users_can_do_their_jobs(self):
        pages = "overview queues queue messages groups group schedule clients channels".split()
        for document, paths in [("metrics", ["/metrics"]), ("dashboard", ["/api/" + page for page in pages])]:
            text = (Path(__file__).parents[2] / f"docs/{document}.md").read_text()
            words = re.search("^ACL SETUSER .*", text, re.MULTILINE)[0].split()
            self.run_command(*words)
            for path in paths:
                self.assertEqual(self.status(path, basic(words[2], "password"), key="mine:stream", group="g"), 200)
        self.assertIn("theirs:list", self.fetch("/metrics", basic("metrics", "password")).text)

    def test_the_rules_of_two_selectors_do_not_add_up(self):
        self.run_command("ACL", "SETUSER", "reader", "(~theirs:* +get)")
        self.assertNotIn("theirs", self.fetch("/metrics", self.reader).text)

    def test_actions_run_as_the_user(self):
        def attempt(action, key):
            return self.status("/api/" + action, {**ACTION, **self.reader}, "POST", key=key, member="m", group="g")

        for action, key in [("run", "later"), ("cancel", "later"), ("pause", "stream")]:
            self.assertEqual(attempt(action, f"mine:{key}"), 403, action)
        self.run_command("ACL", "SETUSER", "reader", "+@write")
        for action, key in [("cancel", "later"), ("pause", "stream")]:
            self.assertEqual(attempt(action, f"theirs:{key}"), 403, action)
            self.assertEqual(attempt(action, f"mine:{key}"), 200, action)
        self.assertEqual((self.client.zcard("mine:later"), self.client.zcard("theirs:later")), (0, 1))

    def test_a_token_ends_with_a_logout_or_a_new_password(self):
        first, second = ({"Authorization": "Bearer " + self.api("login", self.reader, "POST")["token"]} for _ in "12")
        self.api("logout", first, "POST")
        self.assertEqual((self.status("/api/queues", first), self.status("/api/queues", second)), (401, 200))
        self.run_command("ACL", "SETUSER", "reader", "resetpass", ">new")
        self.assertEqual(self.status("/api/queues", second), 401)


class ActionsTest(HttpTestCase):
    def policy(self, group):
        return self.run_command("QINFO", "s", "GROUP", group)[1]

    def test_a_pause_and_a_resume_leave_the_policy_as_it_was(self):
        self.start()
        policies = {"none": ["OFF"], "bare": ["BACKOFF", 0, 0], "odd": ["DEAD", "MAXPENDING", "ORDERBY", b"\xff"]}
        for group, words in policies.items():
            self.run_command("XGROUP", "CREATE", "s", group, "$", "MKSTREAM")
            self.run_command("QPOLICY", "s", group, *words)
            before = self.policy(group)
            for _ in range(2):
                self.api("pause", method="POST", key="s", group=group)
            self.assertEqual(self.policy(group)[-2:], [b"MAXPENDING", b"0"])
            self.api("resume", method="POST", key="s", group=group)
            self.assertEqual(self.policy(group), before)
            self.assertEqual(self.status("/api/resume", ACTION, "POST", key="s", group=group), 409)

    def test_a_resume_does_not_drop_a_limit_unasked(self):
        self.start()
        group = {"key": "s", "group": "g"}
        self.run_command("XGROUP", "CREATE", "s", "g", "$", "MKSTREAM")
        self.run_command("QPOLICY", "s", "g", "MAXPENDING", 7)
        for action in ["pause", "resume"]:
            self.api(action, method="POST", **group)
        self.assertEqual(self.policy("g"), [b"MAXPENDING", b"7"])
        self.await_log("Paused the group 'g' of 's' in database 0. Its MAXPENDING was 7")

        self.api("pause", method="POST", **group)
        self.restart()
        self.assertEqual(self.status("/api/resume", ACTION, "POST", **group), 409)
        self.api("resume", method="POST", max_pending=7, **group)
        self.assertEqual(self.policy("g"), [b"MAXPENDING", b"7"])

    def test_a_plain_member_is_not_taken_for_a_scheduled_message(self):
        self.start()
        self.client.zadd("z", {"m": 5})
        for action in ["run", "cancel"]:
            self.assertEqual(self.status("/api/" + action, ACTION, "POST", key="z", member="m"), 409)
        self.assertEqual(self.client.zscore("z", "m"), 5)

    def test_an_action_respects_a_pause_and_outlasts_a_crash(self):
        self.start()
        self.run_command("QDELAY", "later", "m", "IN", 3_600_000, "RPUSH", "q", "x")
        self.run_command("CLIENT", "PAUSE", 60_000, "WRITE")
        self.assertEqual(self.status("/api/cancel", ACTION, "POST", key="later", member="m"), 503)
        self.run_command("CLIENT", "UNPAUSE")
        self.api("cancel", method="POST", key="later", member="m")
        self.restart()
        self.assertEqual(self.client.exists("later"), 0)

    def test_large_messages_are_cut(self):
        self.start()
        self.client.rpush("q", b"\xff" * 5_000_000, "small")
        [row] = self.api("messages", key="q")["rows"]
        self.assertEqual(row["value"], {"start": "\xff" * 1024, "size": 5_000_000})
        self.client.xadd("s", {**{field: "x" * 10_000 for field in range(2000)}, "last": "kept"})
        entry = self.fetch("/api/messages", key="s", whole=1).text
        self.assertLess(len(entry), 1_000_000)
        self.assertIn('"last","kept"', entry)

        tail = {"id": 1, "kind": "channel", "name": "news"}
        self.api("tail", method="POST", **tail)
        self.assertEqual(self.client.publish("news", "x" * 5_000_000), 1)
        batch = self.api("tail", method="POST", **tail)
        self.assertEqual((batch["rows"][0]["value"]["size"], batch["has_gap"]), (5_000_000, True))
        self.assertEqual(self.client.publish("news", "again"), 1)
        self.api("untail", method="POST", id=1)
        self.assertEqual(self.client.publish("news", "unheard"), 0)

    def test_a_tail_that_has_just_overflowed_shows_the_gap_and_listens_again(self):
        self.start()
        tail = {"id": 1, "kind": "channel", "name": "news"}
        self.api("tail", method="POST", **tail)
        # A poll can come before or after the commit that ends the session which overflowed.
        for _ in range(100):
            self.assertEqual(self.client.publish("news", "x" * 100_000), 1)
            self.assertTrue(self.api("tail", method="POST", **tail)["has_gap"])


class MetricsTest(HttpTestCase):
    def test_figures_are_right_and_any_name_makes_a_valid_label(self):
        self.start()
        for name in [b'a"b\\c\nd', b"\xff", b"\\xff", b"", b"x" * 5000 + b"1", b"x" * 5000 + b"2"]:
            self.client.rpush(name, 1, 2, 3)
        self.client.lpop(b"\xff")
        self.run_command("XGROUP", "CREATE", "s", "g", "$", "MKSTREAM")
        self.run_command("QPOLICY", "s", "g", "DEAD", "dead")
        for second in range(1, 6):
            self.client.xadd("s", {"f": "v"}, id=f"{second}000-0")
        self.client.xreadgroup("g", "c", {"s": ">"}, count=2)
        self.run_command("XNACK", "s", "g", "FATAL", "IDS", 1, "1000-0")

        samples = self.scrape()
        odd, group = r'{db="0",queue="\\xff"}', '{db="0",queue="s",group="g"}'
        expected = {"queue_depth" + odd: 2, "queue_in_total" + odd: 3, "queue_out_total" + odd: 1, "queues": 8,
                    "group_lag" + group: 3, "group_pending" + group: 1, "group_dead_letters_total" + group: 1,
                    "group_dead_letters_waiting" + group: 1, 'command_calls_total{command="xadd"}': 6}
        self.assertEqual({name: samples["millrace_" + name] for name in expected}, expected)
        self.assertAlmostEqual(samples['millrace_queue_oldest_age_seconds{db="0",queue="s"}'], time.time(), delta=600)
        self.assertGreater(samples["millrace_commit_duration_seconds_count"], 0)
        self.assertGreater(samples["millrace_command_duration_seconds_count"], 0)

    def test_what_is_recovered_does_not_count_as_traffic(self):
        self.start()
        self.client.pipeline().rpush("q", 1, 2).lpop("q", 2).rpush("q", 1, 2, 3).execute()
        self.restart()
        self.client.rpush("q", 4)
        samples = self.scrape()
        figures = [samples[f'millrace_queue_{name}{{db="0",queue="q"}}'] for name in ["depth", "in_total", "out_total"]]
        self.assertEqual(figures, [4, 1, 0])

    def test_only_the_deepest_queues_have_series(self):
        self.start("--metrics-max-queues", "2")
        for depth in range(1, 6):
            self.client.rpush(f"q{depth}", *range(depth))
        samples = self.scrape()
        self.assertEqual([value for name, value in samples.items() if name.startswith("millrace_queue_depth")], [5, 4])
        self.assertEqual((samples["millrace_queues_omitted"], samples["millrace_queues_depth"]), (3, 15))


class LifeTest(HttpTestCase):
    def start_endless_script(self):
        self.open_socket(self.port).sendall(b'EVAL "while 1 do end" 0\r\n')

    def test_it_stays_ready_for_consumers_while_memory_is_short(self):
        self.start()
        self.client.config_set("maxmemory", 1)
        self.assertRaisesRegex(redis.ResponseError, "OOM", self.client.rpush, "q", "x")
        response = self.fetch("/readyz")
        self.assertEqual((response.status, response.text), (200, "ready for consumers only: memory is short\n"))
        self.assertIn("millrace_memory_short 1\n", self.fetch("/metrics").text)

    def test_a_taken_port_stops_the_broker_only_if_it_was_asked_for(self):
        taken = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        self.launch("--port", "0", "--http-port", str(taken.getsockname()[1]))
        self.await_log("cannot listen on .*; see --http-port")
        self.assertEqual(self.broker.wait(), 1)

    def test_a_taken_default_port_is_done_without(self):
        try:
            self.enterContext(socket.create_server(("127.0.0.1", 8379)))
        except OSError:
            self.skipTest("another program has the port, and may give it up at any time")
        self.launch("--port", "0")
        self.await_log("Running without the dashboard.*127.0.0.1:8379")
        self.await_log("Ready to accept")

    def test_a_broker_with_only_a_unix_socket_opens_no_port(self):
        self.launch("--port", "off", "--unixsocket", f"{self.folder}/socket")
        self.await_log("Ready to accept")
        with redis.Redis(unix_socket_path=f"{self.folder}/socket") as client:
            self.assertEqual(client.config_get("http-port"), {"http-port": "off"})

    def test_it_is_healthy_but_not_ready_while_it_recovers(self):
        # Opening a pipe waits for its other end, which stands for a recovery of any length.
        os.mkdir(f"{self.folder}/data")
        os.mkfifo(f"{self.folder}/data/manifest")
        self.launch("--port", "0", "--http-port", "0")
        self.http_port = int(self.await_log(r"The dashboard is at http://127.0.0.1:(\d+)")[1])
        self.assertEqual(self.status("/healthz"), 200)
        for path in ["/readyz", "/metrics"]:
            response = self.fetch(path)
            self.assertEqual((response.status, response.text), (503, "The broker is recovering its data.\n"))

    def test_it_is_healthy_but_not_ready_while_a_script_is_busy(self):
        self.start("--busy-reply-threshold", "10")
        self.start_endless_script()
        self.until(lambda: "BUSY" in self.fetch("/readyz").text)
        self.assertEqual([self.status(path) for path in ["/healthz", "/readyz", "/api/queues"]], [200, 503, 503])
        self.client.script_kill()
        self.until(lambda: self.status("/readyz") == 200)

    def test_requests_that_wait_for_the_engine_leave_room_for_health_checks(self):
        self.start("--busy-reply-threshold", "600000")
        self.start_endless_script()
        for _ in range(200):
            self.open_socket(self.http_port).sendall(b"GET /readyz HTTP/1.1\r\n\r\n")
        self.assertEqual(self.status("/healthz"), 200)

    def test_it_is_healthy_but_not_ready_while_it_stops(self):
        self.start()
        self.api("tail", method="POST", id=1, kind="channel", name="news")
        # It waits a few seconds for a client that does not take its reply.
        self.client.set("large", "x" * 30_000_000)
        with socket.create_connection(("127.0.0.1", self.port)) as slow:
            slow.sendall(b"GET large\r\n")
            slow.recv(1)
            self.broker.send_signal(signal.SIGTERM)
            self.await_log("Shutting down")
            self.assertEqual([self.status(path) for path in ["/healthz", "/readyz"]], [200, 503])
        self.assertEqual(self.broker.wait(), 0, self.broker.stderr.read())


class CopyTest(HttpTestCase):
    """sentinel_test.py has the same pages on a group."""

    def checks(self):
        return [self.status(path) for path in ["/healthz", "/readyz", "/leaderz"]]

    def queues(self):
        return [(row["key"], row["depth"]) for row in self.api("queues")["rows"]]

    def test_a_broker_becomes_a_copy_and_its_own_again(self):
        self.start()
        original, original_port, original_http_port = self.client, self.port, self.http_port
        original.execute_command("QDELAY", "later", "m", "IN", 3_600_000, "RPUSH", "q", "x")
        self.folder += "/copy"
        self.start()
        self.client.rpush("replaced", "x", "y")
        self.assertEqual((self.checks(), self.queues()), ([200, 200, 200], [("replaced", 2)]))
        self.assertTrue(self.api("role")["is_alone"])
        self.assertEqual([name for name in self.scrape() if "node" in name], [])

        self.run_command("REPLICAOF", "127.0.0.1", original_port)
        self.until(lambda: "follower" in self.fetch("/readyz").text)
        self.until(lambda: self.queues() == [("later", 1)])
        self.assertEqual(self.checks(), [200, 200, 503])
        self.assertEqual(self.client.config_get("replicaof"), {"replicaof": f"127.0.0.1 {original_port}"})
        self.assertIn(b"Already connected", self.run_command("REPLICAOF", "127.0.0.1", original_port))
        refusal = self.fetch("/api/cancel", ACTION, "POST", key="later", member="m")
        self.assertEqual(refusal.status, 409)
        self.assertIn(f"its leader, the node 127.0.0.1:{original_port}", refusal.text)
        samples = self.scrape()
        self.assertEqual(samples['millrace_node_phase{phase="following"}'], 1)
        self.assertEqual(samples["millrace_node_snapshots_taken_total"], 1)

        self.broker.send_signal(signal.SIGSTOP)
        for _ in range(3):
            original.rpush("q", "x")
        own_http_port, self.http_port = self.http_port, original_http_port
        samples, label = self.scrape(), f'{{follower="127.0.0.1:{self.port}"}}'
        self.assertGreaterEqual(samples["millrace_follower_lag_batches" + label], 3)
        self.assertGreater(samples["millrace_follower_lag_seconds" + label], 0)
        self.broker.send_signal(signal.SIGCONT)
        self.until(lambda: self.scrape().get("millrace_follower_lag_batches" + label) == 0)

        self.http_port = own_http_port
        self.run_command("REPLICAOF", "NO", "ONE")
        self.assertEqual(self.client.rpush("q", "x"), 4)
        self.assertEqual((self.checks(), self.client.config_get("replicaof")), ([200, 200, 200], {"replicaof": ""}))

    def test_a_copy_with_no_data_open_still_reports(self):
        self.start()
        self.client.rpush("q", "x")
        original, flags = self.broker, ["--replicaof", f"127.0.0.1:{self.port}"]
        self.folder += "/copy"
        self.start(*flags)
        self.until(lambda: self.status("/readyz") == 200)
        original.send_signal(signal.SIGSTOP)
        self.broker.kill()
        self.broker.wait()
        Path(self.folder, "data/manifest").write_bytes(b"damaged")
        self.start(*flags)

        self.assertRaises(redis.BusyLoadingError, self.client.llen, "q")
        info = self.client.info("everything")
        self.assertEqual((info["loading"], info["role"], info["master_link_status"]), (1, "slave", "down"))
        self.assertTrue(self.client.config_set("maxmemory", "1gb"))
        self.assertEqual(self.checks(), [200, 503, 503])
        self.assertEqual(self.scrape()["millrace_max_memory_bytes"], 1 << 30)
        self.assertTrue(self.api("overview")["is_loading"])
        self.assertIn("no leader", self.api("role")["trouble"])
        self.assertEqual([self.status("/api/" + page) for page in ["nodes", "clients", "queues"]], [200, 200, 503])


class TlsTest(HttpTestCase):
    def make_certificate(self, name):
        paths = f"{self.folder}/{name}.crt", f"{self.folder}/{name}.key"
        subprocess.run(["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", f"/CN={name}", "-addext",
                        "subjectAltName=IP:127.0.0.1", "-out", paths[0], "-keyout", paths[1]],
                       check=True, capture_output=True)
        return paths

    def connect(self):
        return http.client.HTTPSConnection("127.0.0.1", self.http_port, timeout=60, context=self.context)

    def test_it_takes_the_certificates_of_the_data_port(self):
        server, client, stranger = map(self.make_certificate, ["server", "client", "stranger"])
        self.launch("--port", "off", "--tls-port", "0", "--http-port", "0", "--tls-cert-file", server[0],
                    "--tls-key-file", server[1], "--tls-ca-cert-file", client[0])
        self.http_port = int(self.await_log(r"The dashboard is at https://127.0.0.1:(\d+)")[1])
        self.await_log("Ready to accept")

        self.context = ssl.create_default_context(cafile=server[0])
        self.assertRaises(OSError, self.fetch, "/metrics")
        self.context.load_cert_chain(*stranger)
        self.assertRaises(OSError, self.fetch, "/metrics")
        self.context.load_cert_chain(*client)
        self.assertEqual(self.status("/metrics"), 200)
        self.assertNotIn(b"HTTP", self.send_raw(b"GET /healthz HTTP/1.1\r\n\r\n"))
