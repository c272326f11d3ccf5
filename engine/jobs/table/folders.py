"""The folders that the page has been opened on. Each is a job in the user's store."""

from pathlib import Path

from ...media.pictures import mostly_in
from ...store import jobs
from ...store.database import Database, key_of

FOLDER_JOB = "folder "


def job_id_of(folder: Path) -> str:
    return f"{FOLDER_JOB}{key_of(str(folder)):012x}"


def opened_folders(work: Database) -> dict[str, Path]:
    """Return each folder by its job's id, the one that was opened last first."""
    ids = [job for job in jobs.job_ids(work) if job.startswith(FOLDER_JOB)][::-1]
    return {job: Path(jobs.read_job(work, job, "spec")["folder"]) for job in ids}


def note_opened(work: Database, folder: Path) -> None:
    jobs.keep_job(work, job_id_of(folder), "spec", {"folder": str(folder)})


def take_over_questions(work: Database, folder: Path) -> Path | None:
    """Give a folder that is new to the store the job of the one that it was moved or copied from, and return that one.

    Answers and labels need no such help, since they are kept by content."""
    own = job_id_of(folder)
    if jobs.read_job(work, own, "batch") is not None:
        return None
    alike = [
        (job, earlier)
        for job, earlier in opened_folders(work).items()
        if mostly_in(folder, [(row.path, row.digest) for row in next(jobs.rows_in_order(work, job), [])])
    ]
    if not alike:
        return None
    job, earlier = min(alike, key=lambda pair: pair[1].is_dir())  # one that is gone has come here
    with work.transaction():
        jobs.delete_job(work, own)
        if earlier.is_dir():
            jobs.keep_job(work, own, "batch", jobs.read_job(work, job, "batch"))
        else:
            jobs.rename_job(work, job, own)
        note_opened(work, folder)
    return earlier
