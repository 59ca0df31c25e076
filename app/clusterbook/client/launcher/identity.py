"""Which task of which launch this process is: from arguments, CLUSTERBOOK_* variables, or the scheduler."""

from dataclasses import dataclass
from typing import NamedTuple

from clusterbook.api_types.common import LATEST
from clusterbook.client.launcher.schedulers import Position, Scheduled, scheduled
from clusterbook.client.launcher.variables import number, text, whole_number
from clusterbook.errors import Invalid


class Step(NamedTuple):
    """A Slurm step, which is a launch of its own if the cluster has just its number of tasks."""

    launch: str
    size: int


@dataclass(frozen=True)
class Identity:
    """With no job, `index` is a flat rank. With no index, the task must be the only one that fits."""

    job: str | None
    index: int | None
    size: int | None  # How many tasks were started: in all, or with a job in that job.
    replica: int
    launch: str | None
    ref: str
    is_guessed: bool = False  # The launch id is the scheduler's.
    is_named_by_hand: bool = False  # The job, the index and the launch id were all given.
    is_in_batch_script: bool = False  # With the Slurm job's launch id, and no step's.
    step: Step | None = None  # Only where the launch id is the Slurm job's.
    on_machine: Position | None = None
    advice: str = ""  # Why the scheduler gave no index or no launch id, as a sentence.

    @property
    def version(self) -> int | None:
        """The number that the ref spells, if it is one."""
        return whole_number(self.ref)

    @property
    def label(self) -> str | None:
        return None if self.ref == LATEST or self.version is not None else self.ref


def identify(
    name: str,
    job: str | None = None,
    index: int | None = None,
    replica: int | None = None,
    launch: str | None = None,
    ref: str | int | None = None,
    size: int | None = None,
) -> Identity:
    if min(index or 0, replica or 0, size or 0) < 0:
        raise Invalid("An index, a replica or a size cannot be negative. They are counted from 0.")
    if ref is None and launch is None and text("CLUSTERBOOK_CLUSTER") == name:
        ref = text("CLUSTERBOOK_VERSION")  # Inside `clusterbook run`, stay on the version that it chose.
    job = job or text("CLUSTERBOOK_JOB")
    index = number("CLUSTERBOOK_INDEX") if index is None else index
    launch = launch or text("CLUSTERBOOK_LAUNCH")
    scheduler = scheduled()
    if index is None:
        job = job or scheduler.job
        position = _position_in(job, scheduler)
        # A step that numbers its tasks by flat rank holds a whole cluster, so the next step is another run.
        guess = (None if job else scheduler.step_launch) or scheduler.launch
        advice = "" if position else scheduler.why_no_position
    else:
        position, guess, advice = None, scheduler.launch, ""
        if scheduler.is_array_element and not launch:
            guess, advice = None, _ARRAY_ADVICE
    size = size or number("CLUSTERBOOK_SIZE") or (position.among if position else None)
    is_guessed = bool(guess and not launch)
    return Identity(
        job,
        position.number if position else index,
        size,
        (number("CLUSTERBOOK_REPLICA") or 0) if replica is None else replica,
        launch or guess,
        LATEST if ref is None else str(ref),
        is_guessed=is_guessed,
        is_named_by_hand=bool(job and index is not None and launch),
        is_in_batch_script=scheduler.is_batch_script and is_guessed,
        step=_step(scheduler, size) if is_guessed and guess == scheduler.launch else None,
        on_machine=scheduler.on_machine if position and not job else None,
        advice=advice,
    )


_ARRAY_ADVICE = (
    "The elements of a Slurm job array may be one run or many, so their launch id is not guessed. If they "
    "are the tasks of one cluster, pass --launch array-$SLURM_ARRAY_JOB_ID."
)


def _step(scheduler: Scheduled, size: int | None) -> Step | None:
    started = scheduler.in_part.among if scheduler.in_part else None
    if scheduler.step_launch and started and size in (None, started):
        return Step(scheduler.step_launch, started)
    return None


def _position_in(job: str | None, scheduler: Scheduled) -> Position | None:
    if not job:
        return scheduler.overall
    return scheduler.in_part if scheduler.job in (None, job) else None
