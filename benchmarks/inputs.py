"""Clusters to measure with."""

from tests.support.cases import server_def

OPTIONS = {
    "default_session_config": {"rpc_options": {"compression_algorithm": "gzip", "num_channels_per_target": 4}}
}


def addresses(count: int, port: int = 2222) -> list[str]:
    return [f"trainer-worker-{index}.ml.svc.cluster.local:{port}" for index in range(count)]


def cluster(count: int, port: int = 2222) -> dict:
    return server_def(OPTIONS, worker=addresses(count, port))
