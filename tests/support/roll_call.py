"""Plays a launch's tasks over HTTP, as a client in another language would."""

import json

from clusterbook.wire.schema import parse
from clusterbook.wire.topology import topology
from tests.support.servers import unique


class Launch:
    def __init__(self, api, name, launch_id="run", **query):
        self.api, self.query = api, query
        self.path = f"/clusters/{name}/launches/{launch_id}"

    def task(self, seat, address=None, **body):
        """`seat` is a rank, or a task such as "worker/0"."""
        return Task(self, seat, address, body)

    def board(self):
        response = self.api.get(self.path)
        assert response.status_code == 200, response.text
        return response.json()

    def states(self):
        return {task["task"]: task["state"] for task in self.board()["tasks"]}


class Task:
    def __init__(self, launch, seat, address, body):
        self.launch, self.api, self.process = launch, launch.api, unique("process")
        self.path = f"{launch.path}/{'ranks' if isinstance(seat, int) else 'tasks'}/{seat}"
        self.body = {"process": self.process, **body} | ({"address": address} if address else {})

    def place(self, **query):
        return self.api.get(self.path, params=self.launch.query | query)

    def join(self, **query):
        return self.api.put(self.path, json=self.body, params=self.launch.query | query)

    def report(self, event, wait=0, **more):
        body = {"process": self.process, "event": event, **more}
        return self.api.post(f"{self.path}/reports", json=body, params={"wait": wait})


def gather(*tasks):
    """Joins them all, and returns each one's answer."""
    for task in tasks:
        task.join()
    answers = [task.join() for task in tasks]
    assert [answer.status_code for answer in answers] == [200] * len(tasks), answers[0].text
    return answers


def jobs_in(response):
    return {
        job: list(tasks.values()) for job, tasks in topology(parse("ServerDef", response.content)).items()
    }


def to_dial(response):
    return json.loads(response.headers["clusterbook-dial"])


def refusal(response, status=409):
    assert response.status_code == status, response.text
    return response.json()["detail"]
