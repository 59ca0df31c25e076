"""What was read from an input, before the rules have seen it."""

from dataclasses import dataclass, field

from clusterbook.api_types.common import Kind, Strategy
from clusterbook.api_types.forms import InputForm, MessageName
from clusterbook.findings import Report
from clusterbook.wire.schema import Message

MESSAGE_OF: dict[Kind, MessageName] = {"clusters": "ServerDef", "profiles": "RPCOptions"}


@dataclass(frozen=True)
class Imported:
    message: Message
    report: Report = field(default_factory=Report)
    topology_only: bool = False  # If so, a save keeps the options that the cluster has.
    form: InputForm | None = None  # What it was read as, which for JSON depends on its shape.
    # Only a manifest has these.
    name: str | None = None
    strategy: Strategy | None = None
    profile: str | None = None
    labels: tuple[str, ...] = ()
