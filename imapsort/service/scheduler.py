"""Configures APScheduler, which runs all of the service's periodic work."""

from datetime import UTC, datetime

from apscheduler.executors.debug import DebugExecutor
from apscheduler.job import Job
from apscheduler.jobstores.memory import MemoryJobStore
from apscheduler.schedulers.background import BackgroundScheduler


class _ClockAwareJobStore(MemoryJobStore):  # type: ignore[misc]
    """Makes every job due when the clock is set back. APScheduler would wait for the clock to catch up."""

    _previous_time = datetime.min.replace(tzinfo=UTC)

    def get_due_jobs(self, now: datetime) -> list[Job]:
        if now < self._previous_time:
            for job in self.get_all_jobs():
                job.next_run_time = now
                self.update_job(job)
        self._previous_time = now
        return list(super().get_due_jobs(now))


def create_scheduler() -> BackgroundScheduler:
    return BackgroundScheduler(
        timezone=UTC,
        jobstores={"default": _ClockAwareJobStore()},
        executors={"default": DebugExecutor()},  # Runs jobs in the scheduler's thread: they only signal the workers.
        job_defaults={"misfire_grace_time": None, "coalesce": True},  # Run a job once if it fell due during suspend.
    )
