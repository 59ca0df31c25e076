"""Writers, label movers, launches, roll calls and readers, who record what they see."""

import itertools
import random
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial

import httpx

from clusterbook import Client
from tests.support.servers import ADMIN_TOKEN, eventually
from tests.system.model import Answer, RollCall

CLUSTERS = ("alpha", "beta")
OPEN_CLUSTER, OPEN_TASKS = "open", 3
# The promise is about 15 seconds. The rest is for a busy machine.
WRITES_RESUME_WITHIN = 25


class Unanswered(Exception):
    pass


class Traffic:
    def __init__(self, replicas, seed, revokes=True):
        self.replicas, self.seed, self.revokes = replicas, seed, revokes
        self.answers, self.unanswered, self.longest_wait = [], 0, 0
        self._in_use, self._processes = replicas, {}
        self._numbers, self._stop = itertools.count(), threading.Event()

    def __enter__(self):
        for cluster in CLUSTERS:
            self.replicas[0].admin.save(cluster, self._content())
            self.replicas[0].admin.put(f"/clusters/{cluster}/labels/prod", json={"version": 1})
        roles = [
            (role, cluster)
            for cluster in CLUSTERS
            for role in (self.write, self.write, self.label, self.read, self.boot, self.boot)
        ]
        self.replicas[0].admin.save(OPEN_CLUSTER, {"worker": ["*"] * OPEN_TASKS})
        roles += [(partial(self.join, rank), OPEN_CLUSTER) for rank in range(OPEN_TASKS)]
        roles += [(self.revoke, CLUSTERS[0])] if self.revokes else []
        self._pool = ThreadPoolExecutor(len(roles))
        self._running = [self._pool.submit(self._repeat, number, *role) for number, role in enumerate(roles)]
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._pool.shutdown()
        for running in self._running:
            running.result()

    def let_run(self, answers):
        wanted = len(self.answers) + answers
        eventually(lambda: len(self.answers) >= wanted or any(role.done() for role in self._running), 90)

    def let_run_until_each_role_is_answered(self):
        start, actions = len(self.answers), {"save", "label", "read", "read_label", "boot", "join", "revoked"}
        self.let_run(100)
        eventually(lambda: {answer.action for answer in self.answers[start:]} == actions, 90)

    def writes_resume(self, *replicas):
        for replica in replicas:
            start = time.monotonic()
            eventually(partial(self._saves, replica), WRITES_RESUME_WITHIN)
            self.longest_wait = max(self.longest_wait, time.monotonic() - start)
        assert self.longest_wait < WRITES_RESUME_WITHIN

    @contextmanager
    def avoiding(self, replica):
        """As a load balancer would, so that the traffic does not all end up waiting on a frozen replica."""
        self._in_use = [other for other in self.replicas if other is not replica]
        yield
        self._in_use = self.replicas

    def final_state(self):
        with Client(self.replicas[0].url, ADMIN_TOKEN) as client:
            stored = {
                name: {v["version"]: v["sha256"] for v in client.clusters.versions(name)} for name in CLUSTERS
            }
            pins = {
                name: {launch["id"]: launch["version"] for launch in client.launches(name)}
                for name in CLUSTERS
            }
        return stored, pins

    def _content(self):
        return {"worker": [f"n{next(self._numbers)}:1", "b:1"]}

    def _saves(self, replica):
        start, headers = time.monotonic(), {"If-Match": "*", "Connection": "close"}
        with suppress(httpx.TransportError):
            response = replica.admin.put(f"/clusters/{CLUSTERS[0]}", json=self._content(), headers=headers)
            if response.is_success:
                self._note("save", CLUSTERS[0], start, response.json()["version"], response.json()["sha256"])
                return True
        return False

    def _repeat(self, number, role, cluster):
        chance = random.Random(self.seed * 100 + number)
        # A new connection each time, so that requests spread over a replica's workers.
        headers = {"Authorization": f"Bearer {ADMIN_TOKEN}", "Connection": "close"}
        with httpx.Client(headers=headers, timeout=90) as http:

            def send(method, path, allowed=(), **options):
                try:
                    response = http.request(
                        method, f"{chance.choice(self._in_use).url}/api/v1{path}", **options
                    )
                except httpx.TransportError:
                    raise Unanswered from None
                if response.status_code == 503:
                    raise Unanswered
                assert response.is_success or response.status_code in allowed, response.text
                return response

            while not self._stop.wait(chance.uniform(0.01, 0.06)):
                try:
                    role(send, cluster, chance)
                except Unanswered:
                    self.unanswered += 1
                    self._stop.wait(0.1)

    def _note(self, action, cluster, start, *seen, **more):
        self.answers.append(Answer(action, cluster, start, time.monotonic(), *seen, **more))

    def _get(self, send, action, cluster, path, **params):
        start = time.monotonic()
        response = send("GET", f"/clusters/{cluster}{path}", params=params)
        seen = int(response.headers["clusterbook-version"]), response.headers["clusterbook-definition-sha256"]
        self._note(action, cluster, start, *seen, launch=params.get("launch", ""))
        return seen[0], response.headers["etag"]

    def write(self, send, cluster, chance):
        base, etag = self._get(send, "read", cluster, "") if chance.random() < 0.5 else (None, "*")
        start = time.monotonic()
        response = send(
            "PUT", f"/clusters/{cluster}", [412], json=self._content(), headers={"If-Match": etag}
        )
        if response.is_success:
            self._note("save", cluster, start, response.json()["version"], response.json()["sha256"], base)

    def label(self, send, cluster, chance):
        version, _ = self._get(send, "read", cluster, "")
        start = time.monotonic()
        if send("PUT", f"/clusters/{cluster}/labels/prod", [404], json={"version": version}).is_success:
            self._note("label", cluster, start, version)

    def read(self, send, cluster, chance):
        self._get(send, "read", cluster, "/tasks/worker/0")
        self._get(send, "read_label", cluster, "/tasks/worker/1", ref="prod")

    def boot(self, send, cluster, chance):
        launch = f"run-{int(time.monotonic() * 2) - chance.choice([0, 0, 1, 6])}"
        self._get(send, "boot", cluster, f"/ranks/{chance.randrange(2)}", launch=launch)

    def join(self, rank, send, cluster, chance):
        """One task of each launch in turn. It asks again and again, and now and then it is restarted."""
        if rank not in self._processes or chance.random() < 0.1:
            self._processes[rank] = f"host{next(self._numbers)}"
        start, process = time.monotonic(), self._processes[rank]
        launch, address = f"run-{int(start / 5)}", f"{process}:2222"
        path = f"/clusters/{cluster}/launches/{launch}/ranks/{rank}?wait=0.3"
        response = send("PUT", path, [409], json={"address": address, "process": process})
        if response.status_code == 409:  # Its attempt is over.
            del self._processes[rank]
        elif response.status_code == 200:
            told = tuple(re.findall("host[0-9]+:2222", response.content.decode("latin-1")))
            attempt = int(response.headers["clusterbook-attempt"])
            self._note(
                "join", cluster, start, launch=launch, roll_call=RollCall(attempt, rank, address, told)
            )

    def revoke(self, send, cluster, chance):
        name, path = f"token-{next(self._numbers)}", f"/clusters/{cluster}/ranks/0"
        token = send("POST", "/tokens", json={"name": name, "role": "reader"}).json()["token"]
        headers = {"Authorization": f"Bearer {token}"}
        send("GET", path, headers=headers)
        send("DELETE", f"/tokens/{name}")
        start = time.monotonic()
        self._note("revoked", cluster, start, int(send("GET", path, [401], headers=headers).is_success))
