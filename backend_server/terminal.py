"""Runs a job in this process, with a progress bar for each stage."""

import time

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn, TimeElapsedColumn

from ..contract.progress import Status
from ..contract.request import Request
from ..pipelines.job import Job
from ..pipelines.run import run


def run_with_progress(request: Request) -> None:
    console, started = Console(stderr=True), time.perf_counter()
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    bars: dict[str, TaskID] = {}
    with Progress(*columns, console=console, disable=not console.is_terminal, refresh_per_second=5) as progress:

        def show(status: Status) -> None:
            if status.stage:
                if status.stage not in bars:
                    bars[status.stage] = progress.add_task(status.stage, total=1)
                progress.update(bars[status.stage], completed=status.stage_fraction)

        report = run(request, Job(show))
    for warning in report.warnings:
        console.print(f"Warning: {warning}", markup=False, highlight=False, soft_wrap=True)
    Console().print(
        f"Made {request.output} in {time.perf_counter() - started:.1f} s.",
        markup=False,
        highlight=False,
        soft_wrap=True,
    )
