"""A pytest plugin that hands kazoo's own tests a Quorate ensemble in place of the ZooKeeper that they would start.

KAZOO_PLAN is JSON: the nodes' commands and ports, the tests to leave out, this process's share, and where to report.
"""
import json
import os
import socket
import subprocess
import time

from kazoo.testing import harness

PLAN = json.loads(os.environ["KAZOO_PLAN"])


class Node:
    def __init__(self, command, port):
        self.command, self.client_port, self.process = command, port, None
        self.address = f"127.0.0.1:{port}"

    @property
    def running(self):
        return self.process is not None

    def run(self):
        if not self.running:
            # However this process ends, the node ends with it.
            command = ["setpriv", "--pdeathsig", "KILL", *self.command]
            self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def stop(self):
        if self.running:
            self.process.terminate()
            self.process.wait()
            self.process = None

    def serves(self):
        try:
            with socket.create_connection(("127.0.0.1", self.client_port), 5) as connection:
                connection.sendall(b"isro")
                return connection.recv(4) == b"rw"
        except OSError:
            return False


class Cluster(list):
    def start(self):
        for node in self:
            node.run()
        deadline = time.monotonic() + 60
        while not all(node.serves() for node in self):
            assert time.monotonic() < deadline, "the ensemble did not start"
            time.sleep(0.05)


cluster = Cluster(Node(**node) for node in PLAN["nodes"])
harness.get_global_cluster = lambda: cluster
outcomes = {}


def name_of(node_id):
    return node_id.split("::", 1)[1]


def pytest_collection_modifyitems(items):
    """Tests that use no server say nothing about Quorate, and some of them dial addresses that aren't theirs."""

    def is_wanted(item):
        uses_server = item.cls is not None and issubclass(item.cls, harness.KazooTestHarness)
        return uses_server and not {item.cls.__name__, item.name, name_of(item.nodeid)} & set(PLAN["leftOut"])

    items[:] = [item for item in items if is_wanted(item)][PLAN["share"] :: PLAN["shares"]]


def pytest_runtest_setup():
    cluster.start()


def pytest_runtest_logreport(report):
    if report.when == "call" or not report.passed:
        outcomes[name_of(report.nodeid)] = report.outcome


def pytest_sessionfinish():
    with open(PLAN["report"], "w") as report:
        json.dump(outcomes, report)
    for node in cluster:
        node.stop()
