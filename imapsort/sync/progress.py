"""Progress reporting from long operations to a front end."""

from collections.abc import Callable

type Progress = Callable[[str, int, int], None]  # Takes a task description, the completed count and the total count.


def ignore_progress(task: str, completed_count: int, total_count: int) -> None:
    pass
