"""Drives `winddown serve` for check.sh: check.py WINDDOWN load|kept|fresh GUEST."""

import re
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPConnection, HTTPResponse

ROUNDS = 100
CONNECTIONS = 16
PATIENCE_SECONDS = 120
REQUEST = b"GET / HTTP/1.1\r\nhost: check\r\n\r\n"


@contextmanager
def running(*command: str) -> Iterator[subprocess.Popen[str]]:
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


class Server:
    def __init__(self, process: subprocess.Popen[str]) -> None:
        self.process = process
        self.url = self.line()
        port = re.fullmatch(r"http://127\.0\.0\.1:(\d+)/", self.url)
        assert port, f"the first line is not a URL: {self.url}"
        self.address = ("127.0.0.1", int(port[1]))

    def line(self) -> str:
        assert self.process.stderr
        return self.process.stderr.readline().strip()

    def get(self, path: str) -> tuple[int, str]:
        connection = HTTPConnection(*self.address, timeout=PATIENCE_SECONDS)
        connection.request("GET", path, headers={"connection": "close"})
        response = connection.getresponse()
        return response.status, response.read().decode()

    def output_after_draining(self) -> str:
        stdout, stderr = self.process.communicate(timeout=PATIENCE_SECONDS)
        assert self.process.returncode == 0, stderr
        return stdout


@contextmanager
def served(winddown: str, *arguments: str) -> Iterator[Server]:
    with running(winddown, "serve", "--addr", "127.0.0.1:0", *arguments) as process:
        yield Server(process)


@contextmanager
def under_load(server: Server, *, outlives_it: bool) -> Iterator[list[int]]:
    """Runs wrk until the block ends, and then puts its count of answers in the list."""
    limit = f"{PATIENCE_SECONDS}s"
    flags = ["-t1", f"-c{CONNECTIONS}", "-d", limit, "--timeout", limit]
    answers: list[int] = []
    with running("wrk", *flags, server.url + "count") as wrk:
        # One instance's count shows when the load has arrived.
        while int(server.get("/count")[1]) < 200:
            assert wrk.poll() is None, wrk.communicate()
            time.sleep(0.01)
        yield answers
        assert wrk.poll() is None, "wrk ended before the check did"
        wrk.send_signal(signal.SIGINT)
        report = wrk.communicate(timeout=PATIENCE_SECONDS)[0]
    # wrk cannot tell a refused connection from a lost request, so a stop is judged by other clients.
    assert outlives_it or "Socket errors" not in report, report
    count = re.search(r"(\d+) requests in", report)
    assert count and "Non-2xx" not in report, report
    answers.append(int(count[1]))


def replacements(winddown: str, guest: str) -> None:
    with served(winddown, guest) as server:
        assert server.process.stdout
        with under_load(server, outlives_it=False) as answers:
            for _ in range(ROUNDS):
                server.process.send_signal(signal.SIGHUP)
                line = server.line()
                assert line.endswith("was replaced"), line
                assert server.process.stdout.readline() == "shutdown as replaced\n"
    print(f"{ROUNDS} replacements: none of {answers[0]} requests failed")


def stop_under_load(winddown: str, guest: str) -> int:
    """Stops a server that has each prefix of a request on some connection."""
    with (
        served(winddown, guest) as server,
        under_load(server, outlives_it=True) as answers,
    ):
        clients = {
            sent: socket.create_connection(server.address, PATIENCE_SECONDS)
            for sent in range(1, len(REQUEST) + 1)
        }
        for sent, client in clients.items():
            client.sendall(REQUEST[:sent])
        server.process.terminate()
        assert server.line().endswith("is stopping on TERM")
        for sent, client in clients.items():
            with client:
                client.sendall(REQUEST[sent:])
                response = HTTPResponse(client)
                response.begin()
                assert (response.status, response.read()) == (200, b"hello")
                response.close()
        assert "shutdown on" in server.output_after_draining()
    return answers[0]


def stops(winddown: str, guest: str) -> None:
    load = sum(stop_under_load(winddown, guest) for _ in range(ROUNDS))
    begun = ROUNDS * len(REQUEST)
    print(f"{ROUNDS} stops: all {begun} begun requests answered, beside wrk's {load}")


def spinner(winddown: str, guest: str) -> None:
    with (
        served(winddown, guest, "--request-timeout", "2s") as server,
        under_load(server, outlives_it=False) as answers,
    ):
        began = time.monotonic()
        assert server.get("/before/spin")[0] == 504
        took = time.monotonic() - began
    print(f"a spinner: killed after {took:.3f} s of 2, beside {answers[0]} answers")


def language(winddown: str, guest: str, *, is_kept: bool) -> None:
    with served(winddown, guest, "--max-concurrency", "1") as server:
        answers = [server.get("/a"), server.get("/b")]
        assert answers == [(200, "/a 1"), (200, f"/b {1 + is_kept}")], answers
        server.process.terminate()
        output = server.output_after_draining()
        assert output == ("started\nshut down\n" if is_kept else ""), output
    print(f"{guest.rsplit('/', 1)[-1]}: served")


def main() -> None:
    winddown, what, guest = sys.argv[1:]
    if what == "load":
        for check in (replacements, stops, spinner):
            check(winddown, guest)
    else:
        language(winddown, guest, is_kept=what == "kept")


if __name__ == "__main__":
    main()
