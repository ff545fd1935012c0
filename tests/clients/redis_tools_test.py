import csv
import socket
import subprocess
import time
import urllib.error
import urllib.request

from broker import BrokerTestCase

EVERY_TYPE = "SET a 1\nRPUSH q a b c\nHSET h f v\nSADD s a\nZADD z 1 a\nXADD x * f v\nXGROUP CREATE x g 0\nBF.ADD b a\n"


def scrape(url):
    """Tries until the exporter listens."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for _ in range(1000):
        try:
            with direct.open(url) as response:
                return response.read().decode()
        except urllib.error.URLError:
            time.sleep(0.01)
    raise TimeoutError(url)


class RedisToolsTest(BrokerTestCase):
    def run_tool(self, program, *arguments, stdin=""):
        command = [program, "-p", str(self.port), *arguments]
        done = subprocess.run(command, input=stdin, capture_output=True, text=True, check=True)
        self.assertEqual(done.stderr, "")
        return done.stdout

    def test_redis_cli(self):
        self.assertEqual(self.run_tool("redis-cli", stdin='RPUSH q "a b" c\nLRANGE q 0 -1\n'), "2\na b\nc\n")
        self.assertEqual(self.run_tool("redis-cli", "-3", "BRPOP", "q", "0"), "q\nc\n")
        self.assertEqual(self.run_tool("redis-cli", "--scan"), "q\n")

    def test_redis_cli_pipe(self):
        self.assertIn("errors: 0, replies: 1000", self.run_tool("redis-cli", "--pipe", stdin="RPUSH q x\r\n" * 1000))

    def start(self, *command):
        process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        self.enterContext(process)
        self.addCleanup(process.kill)
        return process

    def test_redis_cli_bigkeys_and_memkeys(self):
        self.run_tool("redis-cli", stdin=EVERY_TYPE)
        output = self.run_tool("redis-cli", "--bigkeys")
        self.assertIn("Sampled 7 keys", output)
        self.assertRegex(output, r"Biggest +list found .*q.* has 3 items")
        self.assertRegex(self.run_tool("redis-cli", "--memkeys"), r"Biggest +stream found .*x.* has [1-9]\d* bytes")

    def test_redis_cli_latency(self):
        self.assertRegex(self.run_tool("redis-cli", "--latency", "-i", "0.05"), r"^\d+ \d+ [\d.]+ [1-9]\d*\n$")

    def test_redis_cli_stat(self):
        self.run_tool("redis-cli", stdin=EVERY_TYPE)
        stat = self.start("stdbuf", "-oL", "redis-cli", "-p", str(self.port), "--stat")
        lines = [stat.stdout.readline() for _ in range(3)]
        self.assertRegex(lines[2], r"^7 +[\d.]+[KMG] +1 +0 +\d+ \(\+0\) +2 ")

    def test_prometheus_redis_exporter(self):
        self.run_tool("redis-cli", stdin=EVERY_TYPE + "CONFIG SET slowlog-log-slower-than 0\nPING\n")
        with socket.create_server(("127.0.0.1", 0)) as free:
            address = f"127.0.0.1:{free.getsockname()[1]}"
        exporter = self.start("prometheus-redis-exporter", f"-redis.addr=127.0.0.1:{self.port}",
                              f"-web.listen-address={address}", "-check-keys=q", "-check-streams=x",
                              "-export-client-list")
        metrics = scrape(f"http://{address}/metrics")
        exporter.kill()
        self.assertNotRegex(exporter.stdout.read(), "level=(error|warn)")
        for line in ["redis_up 1", 'redis_exporter_last_scrape_error{err=""} 0', 'redis_db_keys{db="db0"} 7',
                     'redis_key_size{db="db0",key="q"} 3', 'redis_commands_total{cmd="rpush"} 1',
                     'redis_stream_groups{db="db0",stream="x"} 1', "redis_slowlog_length ",
                     'redis_latency_percentiles_usec_count{cmd="rpush"} 1', "redis_connected_clients_details{"]:
            self.assertIn("\n" + line, metrics)

    def test_redis_benchmark_list_tests(self):
        tests = "lpush,rpush,lpop,rpop,lrange_100"
        output = self.run_tool("redis-benchmark", "-t", tests, "-n", "800", "-c", "5", "-P", "16", "--csv")
        names = [row["test"].split()[0] for row in csv.DictReader(output.splitlines())]
        self.assertEqual(names, ["LPUSH", "RPUSH", "LPOP", "RPOP", "LPUSH", "LRANGE_100"])
        self.assertGreaterEqual(int(self.run_tool("redis-cli", "LLEN", "mylist")), 800)
