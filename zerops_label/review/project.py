"""A run's project on a Label Studio server."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import httpx
from label_studio_sdk import LabelStudio
from label_studio_sdk.core.api_error import ApiError

from zerops_label.errors import UsageError
from zerops_label.review.form import MODEL_VERSION, page_file
from zerops_label.review.server.local import LocalServer
from zerops_label.runs import RunFolder
from zerops_label.runs.progress import OnProgress

TOKEN_VARIABLE = "LABEL_STUDIO_API_KEY"
_PAGE_SIZE = 50
_SECONDS = 300
_FIELDS = ("id", "created_at", "data", "annotations", "predictions", "draft_exists")
_LONGEST_TITLE = 50
_HIDDEN_COLUMNS = """
    data.names data.turntable data.tickets inner_id annotations_results annotations_ids predictions_results
    predictions_score predictions_model_versions total_predictions file_upload storage_filename created_at
    updated_at updated_by avg_lead_time
"""
_ONLY_IN_THE_LIST = "id completed_at cancelled_annotations annotators draft_exists data.category"


@dataclass(frozen=True)
class Server:
    url: str
    token: str = field(repr=False)
    is_local: bool = False

    @classmethod
    def of_local(cls, local: LocalServer) -> "Server":
        return cls(local.url, local.login.token, is_local=True)

    @classmethod
    def of_team(cls, url: str) -> "Server":
        if not re.fullmatch(r"https?://(\[[\da-f:]+\]|[\w.-]+)(:\d{1,5})?(/[^\s?#@]*)?", url, re.IGNORECASE):
            raise UsageError("--url is the server's address alone, such as https://example.org/label-studio.")
        token = os.environ.get(TOKEN_VARIABLE, "").strip()
        if not token or not all("!" <= letter <= "~" for letter in token):
            raise UsageError(
                f"Put your token for {url} in {TOKEN_VARIABLE}, with nothing else. "
                "Label Studio shows it under Account & Settings."
            )
        return cls(url.rstrip("/"), token)


class Project:
    def __init__(self, client: LabelStudio, server: Server, id: int) -> None:
        self._client, self._id = client, id
        self.address = f"{server.url}/projects/{id}/data"

    def tasks(self, on_progress: OnProgress | None = None) -> Iterator[dict[str, Any]]:
        """Page by page, as a JSON export has them."""
        pages: Any = self._client.tasks.list(project=self._id, page_size=_PAGE_SIZE, resolve_uri=False)
        count, total = 0, pages.response.total
        for count, task in enumerate(pages, 1):
            yield {name: getattr(task, name, None) for name in _FIELDS}
            if on_progress:
                on_progress(count, max(count, total))
        # The SDK takes any 404 for the last page, and a proxy gives one when its server is gone.
        if count < total:
            raise UsageError(f"The server listed {count:,} of {total:,} tasks. Run the command again.")

    def add(self, tasks: list[Any]) -> None:
        self._client.projects.import_tasks(self._id, request=tasks)

    def replace(self, id: int, prediction: int | None, task: dict[str, Any]) -> None:
        """In place, so that a reviewer who has it open can still submit."""
        self._client.tasks.update(str(id), data=task["data"])
        if prediction is None:
            self._client.predictions.create(task=id, **task["predictions"][0])
        else:
            self._client.predictions.update(prediction, **task["predictions"][0])


@contextmanager
def open_project(server: Server, run: RunFolder, *, create: bool) -> Iterator[Project]:
    """Whatever goes wrong with the server inside the block becomes a UsageError."""
    mark = f"zerops-label run {run.reviews.run_id()}"
    # A proxy from the environment must not see the local server's token.
    with _explaining_errors(server), httpx.Client(timeout=_SECONDS, trust_env=not server.is_local) as http:
        # A request that is tried again could import its tasks twice.
        client = LabelStudio(base_url=server.url, api_key=server.token, httpx_client=http, max_retries=0)
        projects: Any = client.projects.list(include="id,description", page_size=100)
        ids = [project.id for project in projects if mark in (project.description or "")]
        if not (ids or create):
            hint = " If you pushed it with --url, give that again." if server.is_local else ""
            raise UsageError(f"{server.url} has no project for {run.location}. Push it first.{hint}")
        yield Project(client, server, min(ids) if ids else _create(client, run, mark))


def _create(client: LabelStudio, run: RunFolder, mark: str) -> Any:
    name = run.storage.name.encode(errors="replace").decode()
    id: Any = client.projects.create(
        title=f"Parts: {name}"[:_LONGEST_TITLE],
        description=f"{mark} (keep these words: they tie the project to its run)",
        label_config=page_file("config.xml"),
        expert_instruction=page_file("instructions.html"),
        show_collab_predictions=True,
        model_version=MODEL_VERSION,
    ).id
    hidden = [f"tasks:{column}" for column in _HIDDEN_COLUMNS.split()]
    beside_a_task = [*hidden, *(f"tasks:{column}" for column in _ONLY_IN_THE_LIST.split())]
    tab: Any = {"title": "Shapes", "hiddenColumns": {"explore": hidden, "labeling": beside_a_task}}
    client.views.create(project=id, data=tab)
    return id


@contextmanager
def _explaining_errors(server: Server) -> Iterator[None]:
    """The causes are left off the errors, since their text can hold the token."""
    again = "Nothing is lost: the same command goes on from here."
    try:
        yield
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise UsageError(f"No answer from {server.url} ({type(error).__name__}: {error}). {again}") from None
    except ApiError as error:
        detail = str(error.body).replace(server.token, "...")[:300] if isinstance(error.body, dict) else ""
        if error.status_code in (401, 403):
            cause = f"refused the token in {TOKEN_VARIABLE}"
        elif error.status_code in (None, 200, 404) or 300 <= (error.status_code or 0) < 400:
            cause = "does not answer as Label Studio does. Check the scheme and the path"
        else:
            cause = f"failed. {again[:-1]}"
        raise UsageError(f"{server.url} {cause} (HTTP {error.status_code}). {detail}".strip()) from None
