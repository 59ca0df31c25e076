import json

from clusterbook.definition import importers
from clusterbook.definition.draft import prepare
from clusterbook.errors import Invalid


def as_bytes(data):
    if isinstance(data, bytes):
        return data
    return (data if isinstance(data, str) else json.dumps(data)).encode()


def draft(data, form="json", strategy="server", message="ServerDef", **more):
    return prepare(importers.read(message, as_bytes(data), form), strategy, **more)


def findings(data, form="json", strategy="server", message="ServerDef"):
    try:
        return draft(data, form, strategy, message).findings
    except Invalid as error:
        return error.findings


def faults(*args, **kwargs):
    return [(finding["code"], finding["pointer"]) for finding in findings(*args, **kwargs)]


def convert(message, data, source="json", target="protobuf", chunk=0):
    return importers.convert(message, as_bytes(data), source, target, chunk)
