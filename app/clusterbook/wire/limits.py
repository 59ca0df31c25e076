"""The limits on an input, each with the error that names it."""

from clusterbook.errors import Invalid, TooLarge
from clusterbook.findings import refusal

MAX_BYTES = 16 * 1024 * 1024
MAX_TASKS = 100_000
MAX_INDEX = 2**31 - 1
MAX_DEPTH = 32
MAX_DOCUMENTS = 20_000
# A body of tiny values costs far more than its size suggests. This leaves ten for each task.
MAX_VALUES = 1_000_000
LONGEST_VARIABLE = 128 * 1024 - 1  # Linux's limit on NAME=VALUE in the environment.


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise TooLarge(f"The input is larger than the limit of 16 MiB ({MAX_BYTES:,} bytes).")


def check_task_count(count: int, pointer: str = "/cluster") -> None:
    if count > MAX_TASKS:
        raise refusal(
            "too_many_tasks",
            pointer,
            f"The cluster has more than {MAX_TASKS:,} tasks, which is the limit. Each replica counts as one.",
        )


def check_value_count(count: int, most: int = MAX_VALUES) -> None:
    if count > most:
        raise refusal(
            "too_many_values",
            "",
            f"The input comes to more than {most:,} values, which is the limit "
            f"(and a cluster may have at most {MAX_TASKS:,} tasks).",
        )


def too_deep(pointer: str = "") -> Invalid:
    return refusal(
        "too_deep", pointer, f"The input has nesting more than {MAX_DEPTH} deep, which is the limit."
    )
