import json

import pytest
import yaml

from clusterbook.wire.topology import topology
from tests.support.cases import load
from tests.support.core import draft, faults, findings

TFJOB = next(case["input"] for case in load("inputs") if case["id"] == "tfjob-defaults-and-role-case")
IMAGE = "              image: registry.example/fit:1\n"


@pytest.mark.parametrize(
    ("old", "new", "mentions"),
    [
        ("kubeflow.org/v1", "kubeflow.org/v1beta2", '"kubeflow.org/v1beta2" is retired'),
        ("kubeflow.org/v1", "batch/v1", "has no TFJob"),
        ("TFJob", "TfJob", 'Write it as "TFJob"'),
        ("kubeflow.org/v1\nkind: TFJob", "tensorflow.org/v1alpha1\nkind: TfJob", "is retired"),
        ("TFJob", "PyTorchJob", "PyTorchJob"),
        ("name: ranker", "generateName: ranker-", "generateName"),
        ("name: ranker", 'name: "{{ .Release.Name }}-fit"', "{{ .Release.Name }}"),
        ("name: ranker", "name: ${JOB}", "placeholder"),
        ("ranker", "r" * 56, "longer than 63"),
        ("namespace: lab", "namespace: <your-namespace>", "placeholder"),
        ("replicas: 2", "replicas: $WORKERS", "placeholder"),
        ("replicas: 2", "replicas: {{ workers }}", "placeholder"),
        ("    Ps:", "{{- if .Values.ps }}\n    Ps:", "placeholder"),
        ("    Ps:", "{% if ps %}\n    Ps:", "placeholder"),
        ("replicas:", "replica:", 'Did you mean "replicas"'),
        ("replicas: 2", "replicas: -2", "whole number"),
        ("replicas: 2", "replicas: 2000000000", "100,000 tasks"),
        ("tfReplicaSpecs", "replicaSpecs", "spec.replicaSpecs"),
        ("    worker:", "  worker:", "would be lost"),
        ("Ps:", "Master:", '"Chief" and "Master"'),
        ("Ps:", "Worker:", '"Worker" and "worker"'),
        ("Ps:", "Chief:", "twice"),
        ("Ps:", "param_server:", "Service"),
        ("    Ps:", "    Evaluator:\n    Ps:", "needs its replicas and template"),
        ("containers:", "container:", "no containers"),
        ("- name: tensorflow", "  name: tensorflow", "not a list"),
        (IMAGE, "", "no image"),
        (IMAGE, f"{IMAGE}            - name: logs\n", '"logs" has no image'),
        (IMAGE, f"{IMAGE}              ports: [{{name: tfjob-port}}]\n", "containerPort"),
        (IMAGE, f"{IMAGE}              ports: [2300]\n", "not a list like"),
        ("  tfReplicaSpecs:", "  runPolicy: {managedBy: me}\n  tfReplicaSpecs:", "managedBy"),
        (TFJOB, f"{TFJOB}---\n{TFJOB}", "several TFJobs"),
    ],
)
def test_what_kubeflow_refuses_is_named_by_its_cause(old, new, mentions):
    first, *_ = findings(TFJOB.replace(old, new), "tfjob")
    assert first["severity"] == "error"
    assert mentions in first["message"]


@pytest.mark.parametrize(
    ("old", "new", "mentions"),
    [
        ("apiVersion: kubeflow.org/v1\n", "", "no apiVersion"),
        ("replicas: 2", 'replicas: "2"', "in quotes"),
        ("replicas: 2", "replicas: 2\n      restartPolicy: never", "restartPolicy"),
        ("  tfReplicaSpecs:", "  cleanPodPolicy: All\n  tfReplicaSpecs:", "under runPolicy"),
        (IMAGE, f"{IMAGE}              ports: [{{name: tf-job-port, containerPort: 2300}}]\n", "port 2222"),
    ],
)
def test_a_slip_that_leaves_the_addresses_certain_is_a_warning(old, new, mentions):
    made = draft(TFJOB.replace(old, new), "tfjob")
    assert made.body == draft(TFJOB, "tfjob").body
    assert mentions in made.findings[0]["message"]


def test_a_tfjob_may_share_its_file_and_use_anchors():
    text = """
kind: ConfigMap
---
kind: TFJob
metadata: {name: no, namespace: "123"}
spec:
  tfReplicaSpecs:
    Chief: &role {replicas: 1, template: {spec: {containers: [{name: tensorflow, image: "${IMAGE}"}]}}}
    Worker: {<<: *role, replicas: 2}
"""
    assert topology(draft(text, "tfjob").message)["worker"][1] == "no-worker-1.123.svc:2222"


def test_a_tfjob_in_json_is_recognised():
    assert draft(json.dumps(yaml.safe_load(TFJOB), indent=2)).body == draft(TFJOB, "tfjob").body


def test_no_namespace_needs_no_warning():
    assert faults(TFJOB.replace("  namespace: lab\n", ""), "tfjob") == []
