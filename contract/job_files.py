"""Requests as JSON."""

import json
from dataclasses import fields
from pathlib import Path
from typing import Any

from .errors import InputError
from .export_request import ExportRequest
from .morph_request import MorphRequest
from .options import suggestion
from .request import FORMAT_VERSION, Request
from .scene_request import SceneRequest

REQUESTS: dict[str, type[Request]] = {kind.job: kind for kind in (SceneRequest, MorphRequest, ExportRequest)}


def request_from_data(data: Any) -> Request:
    if not isinstance(data, dict):
        raise InputError("A job is a JSON object, with `job`, `inputs` and `output`.")
    values = dict(data)
    if values.pop("format_version", FORMAT_VERSION) != FORMAT_VERSION:
        raise InputError(f"The job has format version {data['format_version']!r}.", "Update Splatween.")
    job = str(values.pop("job", ""))
    if job not in REQUESTS:
        raise InputError(f"The job's `job` cannot be {job!r}.", suggestion(job, REQUESTS))
    known = [each.name for each in fields(REQUESTS[job])]
    if unknown := [name for name in values if name not in known]:
        raise InputError(f"A {job} job has no option {unknown[0]!r}.", suggestion(unknown[0], known))
    if missing := [name for name in ("inputs", "output") if name not in values]:
        raise InputError(f"The job has no `{missing[0]}`.")
    return REQUESTS[job](**values)


def read_job(path: Path) -> Request:
    """A job file, or a result's report. Relative paths in it start at its folder."""
    try:
        data = json.loads(path.read_bytes())
        is_report = isinstance(data, dict) and "request" in data
        return request_from_data(data["request"] if is_report else data).anchored(path.parent)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.", "Check the path.") from error
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON: {error}.", "In paths, write / or \\\\ for a backslash.") from error
    except InputError as error:
        raise InputError(f"{path}: {error.message}", error.remedy) from error
