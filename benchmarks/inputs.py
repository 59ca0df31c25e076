"""Clusters to measure with."""

import json
import random

from tests.support.cases import server_def

OPTIONS = {
    "default_session_config": {"rpc_options": {"compression_algorithm": "gzip", "num_channels_per_target": 4}}
}


def host(index: int) -> str:
    return f"trainer-worker-{index}.ml.svc.cluster.local"


def addresses(count: int, port: int = 2222) -> list[str]:
    return [f"{host(index)}:{port}" for index in range(count)]


def launch_addresses(count: int) -> list[str]:
    """As `clusterbook run` fills open ones: a machine's IP address, and a port picked at random."""
    ports = random.Random(0)
    return [
        f"10.1.{index // 250}.{index % 250 + 1}:{ports.randrange(10_000, 32_000)}" for index in range(count)
    ]


def manifest(name: str, count: int, port: int = 2222) -> str:
    return f"kind: Cluster\nname: {name}\njobs:\n  worker: {json.dumps(addresses(count, port))}\n"


def cluster(count: int, port: int = 2222) -> dict:
    return server_def(OPTIONS, worker=addresses(count, port))
