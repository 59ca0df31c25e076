"""Finds the files that `check` and `apply` are given, or that are in the folders they are given."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from clusterbook.cli import options, output
from clusterbook.definition.manifests import holds_manifest
from clusterbook.errors import ClusterbookError, TooLarge
from clusterbook.text import listing

_YAML = (".yaml", ".yml")
_PROTOBUF_TEXT = (".pbtxt", ".txtpb", ".textproto")
_CLUSTER_IN_JSON_OR_YAML = re.compile(rb"""\bkind["']? *:\s*["']?TFJob\b|"(cluster|chief|worker|ps)"\s*:""")

IsWanted = Callable[[Path, bytes], bool]


def is_manifest(path: Path, data: bytes) -> bool:
    return holds_manifest(data)


def is_definition(path: Path, data: bytes) -> bool:
    """A folder in git also holds other JSON and YAML, such as a pipeline's or a package's."""
    is_protobuf_text = path.suffix.lower() in _PROTOBUF_TEXT
    return is_protobuf_text or holds_manifest(data) or bool(_CLUSTER_IN_JSON_OR_YAML.search(data))


def read_all(paths: list[Path], is_wanted: IsWanted) -> dict[str, bytes]:
    """Each file once, by the name to show. A named file is always taken, and a folder's only if wanted."""
    found: dict[Path, tuple[str, bytes]] = {}
    for path in paths:
        files = _in_folder(path, is_wanted) if path.is_dir() else [(path, _read(path))]
        for file, data in files:
            found.setdefault(file.resolve(), (_name(file), data))
    return dict(found.values())


def _in_folder(folder: Path, is_wanted: IsWanted) -> list[tuple[Path, bytes]]:
    taken, skipped = [], []
    for file in _candidates(folder):
        data = _read(file)
        if is_wanted(file, data):
            taken.append((file, data))
        else:
            skipped.append(_name(file))
    if skipped:
        output.notice(f"note: skipped, since they hold no manifest: {listing(skipped)}")
    if not taken:
        raise ClusterbookError(f"There is no manifest in {_name(folder)}, or in the folders inside it.")
    return taken


def _candidates(folder: Path) -> Iterator[Path]:
    def fail(error: OSError) -> None:
        raise error

    for parent, folders, files in os.walk(folder, onerror=fail):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in folders:
            if (link := Path(parent, name)).is_symlink():
                output.notice(
                    f"note: skipped {_name(link)}, a link to a folder. Name it to have it searched."
                )
        for name in sorted(files):
            if not name.startswith(".") and name.lower().endswith((*_YAML, ".json", *_PROTOBUF_TEXT)):
                yield Path(parent, name)


def _read(file: Path) -> bytes:
    try:
        return options.read_file(file)
    except TooLarge as error:
        raise TooLarge(f"{_name(file)}: {error}") from None


def _name(path: Path) -> str:
    """As text that can be sent, even if the file system's name is not."""
    return str(path).encode(errors="backslashreplace").decode()
