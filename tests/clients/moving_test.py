"""`millrace import` and `export` against real servers, and against the files of others in tests/redis-files."""

import contextlib
import functools
import os
import pathlib
import re
import shlex
import signal
import subprocess
import tempfile
import types
import unittest

from redis_peer import FAR, PROGRAMS, Peer, connect, contents, fill, free_port, spell, until

FILES = pathlib.Path(__file__).parent.parent / "redis-files"


def with_each_server(test):
    @functools.wraps(test)
    def run(self):
        for self.program in PROGRAMS:
            with self.subTest(self.program), contextlib.ExitStack() as self.stack:
                self.folder = pathlib.Path(self.stack.enter_context(tempfile.TemporaryDirectory()))
                test(self)
    return run


class Millrace:
    """The program, at work in the background."""

    def __init__(self, log, *arguments, env=None):
        self.log = log
        with log.open("w") as output:
            self.process = subprocess.Popen([os.environ["MILLRACE"], *map(str, arguments)], stdin=subprocess.DEVNULL,
                                            stdout=output, stderr=output, env={**os.environ, **(env or {})})

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def says(self, pattern):
        until(lambda: self.process.poll() is not None or re.search(pattern, self.log.read_text()))
        if not (found := re.search(pattern, self.log.read_text())):
            raise AssertionError(f"{pattern!r} is not in:\n{self.log.read_text()}")
        return found

    def ends(self, status, pattern):
        if self.process.wait(120) != status:
            raise AssertionError(f"status {self.process.returncode}:\n{self.log.read_text()}")
        self.says(pattern)
        return self.log.read_text()

    def cut_over(self):
        self.process.send_signal(signal.SIGUSR1)
        return self.ends(0, "Cut over at offset [0-9]+, which is all")


class Moving(unittest.TestCase):
    maxDiff = 2000

    def new_path(self):
        return pathlib.Path(tempfile.mkdtemp(dir=self.folder)) / "new"

    def peer(self, *flags, folder=None, **options):
        return self.stack.enter_context(Peer(self.program, folder or self.new_path(), *flags, **options))

    def millrace(self, *arguments, **options):
        return self.stack.enter_context(Millrace(self.new_path(), *arguments, **options))

    def serve(self, data, appendonly="no"):
        broker = self.millrace("--port", 0, "--http-port", 0, "--dir", data, "--appendonly", appendonly)
        return self.stack.enter_context(connect(int(broker.says(r"connections on 127.0.0.1:(\d+)")[1])))

    def imported(self, source, *flags):
        data = self.new_path()
        self.millrace("import", source, "--dir", data, *flags).ends(0, "Imported")
        return self.serve(data)

    def follow(self, url, *flags, quiet=0, **options):
        self.data = self.new_path()
        follower = self.millrace("import", url, "--dir", self.data, "--quiet-seconds", quiet, *flags, **options)
        follower.says("Following")
        return follower

    def assert_same(self, client, peer):
        ours, theirs = contents(client, peer), contents(peer.client, peer)
        self.assertEqual(set(ours), set(theirs))
        for key in theirs:
            self.assertEqual(ours[key], theirs[key], key)

    @with_each_server
    def test_a_dump_and_a_log_in_each_form(self):
        peer = self.peer("--appendonly", "yes", "--appendfsync", "no", "--maxmemory-policy", "allkeys-lfu")
        fill(peer, "a")
        self.assert_same(self.imported(peer.folder), peer)
        peer.call("CONFIG", "SET", "aof-use-rdb-preamble", "no")
        peer.rewrite_log()
        self.assert_same(self.imported(peer.folder), peer)
        peer.call("CONFIG", "SET", "aof-use-rdb-preamble", "yes")
        peer.rewrite_log()
        fill(peer, "b", 60)
        self.assert_same(self.imported(peer.folder), peer)
        peer.call("CONFIG", "SET", "maxmemory-policy", "allkeys-lru")
        peer.call("SAVE")
        self.assert_same(self.imported(peer.folder / "dump.rdb"), peer)

    @with_each_server
    def test_an_export_and_single_keys_go_back(self):
        peer = self.peer()
        fill(peer, "a")
        peer.call("SAVE")
        data, back = self.new_path(), self.new_path()
        self.millrace("import", peer.folder, "--dir", data).ends(0, "Imported")
        client = self.serve(data, "yes")
        # These are in the running broker's log alone, and large enough to be written in pieces.
        members = [f"{n:0400}" for n in range(3000)]
        twice = [word for n, member in enumerate(members) for word in (n, member)]
        for words in ["RPUSH", "l", *members], ["SADD", "s", *members], ["HSET", "h", *twice], ["ZADD", "z", *twice]:
            client.execute_command(*words)
        add_each = "for _, job in ipairs(ARGV) do redis.call('xadd', 'x', '*', 'job', job) end"
        client.execute_command("EVAL", add_each, 0, *members)
        client.execute_command("XGROUP", "CREATE", "x", "g", 0)
        client.execute_command("XREADGROUP", "GROUP", "g", "ann", "COUNT", 2, "STREAMS", "x", ">")

        back.mkdir()
        server = oldest_of_its_format(peer)
        self.millrace("export", back / "dump.rdb", "--dir", data, "--for", server).ends(0, f"for {server} and later\n")
        self.assert_same(client, self.peer(folder=back))

        for key in "astring7", "alist", "aset", "ahash", "azset", "along-stream":
            client.execute_command("RESTORE", key, 0, peer.call("DUMP", key), "REPLACE")
            if key != "along-stream" or peer.version >= (7, 2):
                expected = contents(peer.client, peer)[0, key.encode()][2]
                peer.call("RESTORE", key, 0, client.execute_command("DUMP", key), "REPLACE")
                self.assertEqual(contents(peer.client, peer)[0, key.encode()][2], expected)

    @with_each_server
    def test_an_export_says_what_it_cannot_carry(self):
        data, back = self.new_path(), self.new_path()
        call = self.serve(data, "yes").execute_command
        for line in ["QDELAY later m IN 90000000 RPUSH q x", "QLIMIT q MAXLEN 5", "BF.ADD seen x", "HSET h a 1",
                     f"HPEXPIREAT h {FAR} FIELDS 1 a", "XGROUP CREATE s g 0 MKSTREAM", "XADD s 1-1 k a",
                     "QPOLICY s g LEASE 90000 ORDERBY k", "XADD s 2-1 k a", "XADD s 3-1 k b",
                     "XREADGROUP GROUP g ann STREAMS s >"]:
            call(*line.split())
        back.mkdir()
        flags = ["--for", "redis-6"] if self.peer().version < (7,) else []
        said = self.millrace("export", back / "dump.rdb", "--dir", data, *flags).ends(0, "Exported 3 keys")
        for loss in ['"later": the commands of 1 scheduled', '"q": its QLIMIT', '"seen": all of it',
                     '"h": the expiry of', "\"s\": the policy of the group 'g'"]:
            self.assertIn(loss, said)
        peer = self.peer(folder=back)
        self.assertEqual([row[:2] for row in peer.call("XPENDING", "s", "g", "-", "+", 9)],
                         [[b"1-1", b"ann"], [b"2-1", b"released"], [b"3-1", b"ann"]])
        self.assertEqual((peer.call("HGET", "h", "a"), peer.call("ZCARD", "later")), (b"1", 1))
        self.millrace("export", back / "dump.rdb", "--dir", data).ends(1, "exists already")

    @with_each_server
    def test_a_running_server_is_followed_across_a_broken_link(self):
        for diskless in "yes", "no":
            peer = self.peer("--repl-diskless-sync", diskless, "--repl-backlog-size", "1mb")
            fill(peer, "a", 60)
            follower = self.follow(f"redis://localhost:{peer.port}")
            fill(peer, "b", 60)
            peer.call("CLIENT", "KILL", "TYPE", "replica")
            follower.says("going on from offset")
            peer.call("RPUSH", "large", *(30 * ["x" * 100_000]))
            self.assertEqual(peer.call("WAIT", 1, 0), 1)
            self.assertIn("still has 1 clients", follower.cut_over())
            self.assertEqual(peer.info("sync_full"), "1")
            self.assert_same(self.serve(self.data), peer)

    @with_each_server
    def test_a_new_snapshot_replaces_what_was_imported(self):
        peer = self.peer("--repl-backlog-size", "16kb")
        peer.call("SET", "gone", 1)
        follower = self.follow(f"redis://127.0.0.1:{peer.port}")
        follower.process.send_signal(signal.SIGSTOP)
        peer.call("CLIENT", "KILL", "TYPE", "replica")
        peer.call("DEL", "gone")
        for _ in range(50):
            peer.call("RPUSH", "kept", "x" * 20_000)
        until(lambda: int(peer.info("repl_backlog_histlen")) < 500_000)
        follower.process.send_signal(signal.SIGCONT)
        self.assertIn("new snapshot replaces", follower.cut_over())
        self.assert_same(self.serve(self.data), peer)

    @with_each_server
    def test_a_server_that_restarts_empty_does_not_empty_the_import(self):
        peer = self.peer()
        peer.call("RPUSH", "jobs", "a")
        follower = self.follow(f"redis://127.0.0.1:{peer.port}")
        peer.process.kill()
        peer.process.wait()
        self.stack.enter_context(Peer(self.program, self.new_path(), port=peer.port))
        follower.says("Redis has restarted.*keeps the 1 keys")
        follower.process.send_signal(signal.SIGUSR1)
        follower.says("Not cutting over: Redis has restarted")
        follower.process.send_signal(signal.SIGUSR2)
        follower.ends(0, "with no proof")
        self.assertEqual(self.serve(self.data).execute_command("LPOP", "jobs"), b"a")

    @with_each_server
    def test_files_that_may_be_out_of_date_are_named(self):
        peer = self.peer("--appendonly", "yes")
        peer.call("SET", "a", 1)
        peer.call("SAVE")
        said = self.millrace("import", peer.folder, "--dir", self.new_path()).ends(0, "dump.rdb is not read")
        self.assertNotIn("has changed", said)

        log, script = self.new_path(), "for _ = 1, 1e6 do redis.sha1hex('slow') end"
        log.write_text(f"*3\r\n$4\r\nEVAL\r\n${len(script)}\r\n{script}\r\n$1\r\n0\r\n")
        importer = self.millrace("import", log, "--dir", self.new_path())
        with log.open("ab", buffering=0) as output:
            until(lambda: output.write(b"#TS:1\r\n") and importer.process.poll() is not None)
        importer.ends(0, "has changed while it was read")

    @with_each_server
    def test_an_export_reads_keys_as_they_lie_on_disk(self):
        log, data, dump = self.new_path(), self.new_path(), self.new_path()
        keys = [f"key{n:03}" for n in range(200)]
        log.write_text("".join(f"*3\r\n$3\r\nSET\r\n$6\r\n{key}\r\n$100\r\n{key:100}\r\n" for key in keys))
        self.millrace("import", log, "--dir", data).ends(0, "Imported")
        self.millrace("export", dump, "--dir", data).ends(0, "Exported")
        extents = b"".join(path.read_bytes() for path in sorted(data.glob("extent-*")))
        stored = re.findall(rb"key\d+ {94}", extents)
        self.assertEqual(len(stored), len(keys))
        self.assertEqual(re.findall(rb"key\d+ {94}", dump.read_bytes()), stored)

    @with_each_server
    def test_a_path_may_not_be_empty_and_cannot_forge_a_line(self):
        for arguments in ["import", ""], ["export", ""], ["import", "dump.rdb", "--dir", ""]:
            self.millrace(*arguments).ends(2, "is empty")
        said = self.millrace("import", "a\nb", "--dir", self.new_path()).ends(1, "No such file")
        self.assertEqual(said.count("\n"), 1)

    @with_each_server
    def test_a_cut_over_waits_for_the_writes_to_end(self):
        peer = self.peer()
        follower = self.follow(f"redis://127.0.0.1:{peer.port}", quiet=1)
        follower.process.send_signal(signal.SIGUSR1)
        until(lambda: peer.call("RPUSH", "jobs", "late") and "still taking writes" in follower.log.read_text())
        follower.says("such as 'RPUSH' on 'jobs'")
        peer.call("SET", "lock", 1, "PX", 500)  # Its expiry is no write.
        follower.cut_over()
        self.assert_same(self.serve(self.data), peer)

    @with_each_server
    def test_a_cut_over_waits_until_an_unsupported_key_has_gone(self):
        peer = self.peer()
        follower = self.follow(f"redis://127.0.0.1:{peer.port}")
        peer.call("PFADD", "visits", "a")
        follower.says("Cannot be imported: db0 \"visits\" was written by 'PFADD'")
        follower.process.send_signal(signal.SIGUSR1)
        follower.says("Not cutting over: Millrace cannot hold")
        peer.call("DEL", "visits")
        self.assertNotIn("Left out", follower.cut_over())

    @with_each_server
    def test_a_server_that_has_gone_proves_nothing(self):
        peer = self.peer()
        follower = self.follow(f"redis://127.0.0.1:{peer.port}")
        peer.call("RPUSH", "jobs", "a")
        peer.call("WAIT", 1, 0)
        peer.process.kill()
        peer.process.wait()
        follower.process.send_signal(signal.SIGUSR1)
        follower.says("Not cutting over: cannot connect")
        follower.process.send_signal(signal.SIGUSR2)
        follower.ends(0, "with no proof")
        self.assertEqual(self.serve(self.data).execute_command("LPOP", "jobs"), b"a")

    @with_each_server
    def test_an_import_that_is_stopped_or_killed_leaves_no_data(self):
        url = f"redis://127.0.0.1:{self.peer().port}"
        follower = self.follow(url)
        follower.process.terminate()
        follower.ends(1, "stopped by a signal")
        self.assertFalse(self.data.exists())
        follower = self.follow(url)
        follower.process.kill()
        follower.process.wait()
        self.millrace("--port", 0, "--dir", self.data).ends(1, "has not finished")
        self.millrace("backup", self.data, self.new_path()).ends(1, "has not finished")

    @with_each_server
    def test_users_passwords_and_tls(self):
        key, certificate, secret, port = self.new_path(), self.new_path(), self.new_path(), free_port()
        subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
                        "-nodes", "-subj", "/CN=localhost", "-keyout", key, "-out", certificate],
                       check=True, capture_output=True)
        peer = self.peer("--requirepass", "s3cret", "--tls-port", str(port), "--tls-cert-file", certificate,
                         "--tls-key-file", key, "--tls-ca-cert-file", certificate, password="s3cret")
        peer.call("ACL", "SETUSER", "mover", "on", ">s3cret@/:", "+psync", "+replconf", "+info")
        peer.call("SET", "large", os.urandom(500_000))
        secret.write_text("\ufeffs3cret@/:\r\n")
        plain, tls = f"127.0.0.1:{peer.port}", ["--cacert", certificate, "--cert", certificate, "--key", key]

        said = self.follow(f"redis://mover:s3cret%40%2F:@{plain}/0").cut_over()
        said += self.follow(f"redis://{plain}", env={"REDISCLI_AUTH": "s3cret"}).cut_over()
        said += self.follow(f"rediss://localhost:{port}", "--user", "mover", "--password-file", secret, *tls).cut_over()
        self.assert_same(self.serve(self.data), peer)
        for arguments, status, complaint in [([f"redis://:s3cret2@{plain}"], 1, "refuses the user or password"),
                                             ([f"redis://{plain}"], 1, "NOAUTH"),
                                             ([f"rediss://:s3cret@localhost:{port}"], 1, "self-signed"),
                                             ([f"rediss://:s3cret@127.0.0.1:{port}", *tls], 1, "mismatch"),
                                             (["redis://:s3cret@"], 2, "no sound host"),
                                             (["redis://user:s3cret"], 2, "port")]:
            said += self.millrace("import", *arguments, "--dir", self.new_path()).ends(status, complaint)
        self.assertNotIn("s3cret", said)

    @with_each_server
    def test_a_broker_does_not_start_empty_beside_the_files_of_redis(self):
        peer = self.peer(folder=self.new_path().with_name("Ann's jobs"))
        peer.call("SET", "a", 1)
        peer.call("SAVE")
        advice = self.millrace("--port", 0, "--dir", peer.folder)
        advice.ends(1, "dump.rdb")
        command = shlex.split(advice.says("`millrace (import .*)`")[1])
        self.millrace(*command).ends(0, "Imported 1 keys")
        self.millrace(*command).ends(1, "has data already")
        self.assert_same(self.serve(peer.folder), peer)

    def test_the_files_of_other_servers(self):
        self.stack = self.enterContext(contextlib.ExitStack())
        self.folder = pathlib.Path(self.stack.enter_context(tempfile.TemporaryDirectory()))
        listings = list(FILES.glob("*/contents.txt"))
        self.assertTrue(listings)
        for listing in listings:
            version, commands, *expected = listing.read_text().splitlines()
            like = types.SimpleNamespace(version=tuple(map(int, version.split("."))),
                                         knows=commands.split().__contains__)
            for source in listing.parent.glob("[ad]*"):
                with self.subTest(source):
                    self.assertEqual(spell(contents(self.imported(source), like)), expected)


def oldest_of_its_format(peer):
    if peer.is_valkey:
        return "valkey-9" if peer.version >= (9,) else "valkey-7"
    version = max(each for each in [(6,), (7, 0), (7, 2), (7, 4), (8, 6), (8, 8)] if each <= peer.version)
    return "redis-" + ".".join(map(str, version))
