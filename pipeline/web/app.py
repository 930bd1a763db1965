"""The page at `/`, and `POST /predict`."""

import threading
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import Any

import pandas as pd
from fastapi import FastAPI, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse, JSONResponse
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect

from lesionforge.data.errors import examples
from lesionforge.data.labels.diagnoses import spelt_out
from lesionforge.data.labels.matching import image_ids
from lesionforge.data.pixels.images import encode
from lesionforge.data.sources.photos import Photo
from lesionforge.pipeline.engine.frames import records
from lesionforge.pipeline.models.findings import Findings, decoded, heat_pictures
from lesionforge.pipeline.models.model import Model
from lesionforge.pipeline.pages.rendering import data_url, rendered
from lesionforge.pipeline.web.guards import MAX_REQUEST_BYTES, Guards

MAX_PHOTOS = 64
_NOT_KEPT = {"Cache-Control": "no-store", "X-Frame-Options": "DENY"}


class _InMemory(MultiPartParser):
    """Starlette would write a large upload to a temporary file."""

    spool_max_size = MAX_REQUEST_BYTES


def make_app(model: Model, hosts: Collection[str]) -> FastAPI:
    app = FastAPI(docs_url=None, redoc_url=None, openapi_url=None)  # its pages load from elsewhere
    app.add_middleware(Guards, hosts=hosts)
    page, one_at_a_time = _page(model), threading.Lock()

    def answer(
        photos: Sequence[Photo], fields: Mapping[str, str], gradcam: bool
    ) -> list[dict[str, Any]]:
        with one_at_a_time:  # each answer takes all cores
            return _rows(model, photos, fields, gradcam)

    @app.get("/")
    def show_page() -> HTMLResponse:
        return HTMLResponse(page, headers=_NOT_KEPT)

    @app.post("/predict")
    async def predict(request: Request, gradcam: bool = False) -> JSONResponse:
        photos, fields = await _form_of(request)
        return JSONResponse(
            await run_in_threadpool(answer, photos, fields, gradcam), headers=_NOT_KEPT
        )

    return app


async def _form_of(request: Request) -> tuple[list[Photo], dict[str, str]]:
    advice = f"Send 1 to {MAX_PHOTOS} photos as multipart form data, each in a field named files."
    if not request.headers.get("content-type", "").startswith("multipart/form-data"):
        raise HTTPException(400, advice)
    try:
        form = await _InMemory(request.headers, request.stream(), max_files=MAX_PHOTOS).parse()
    except (MultiPartException, ValueError, ClientDisconnect) as error:
        raise HTTPException(400, advice) from error
    uploads = [item for item in form.getlist("files") if isinstance(item, UploadFile)]
    photos = [
        Photo(u.filename or f"image_{n}", partial(bytes, await u.read()))
        for n, u in enumerate(uploads)
    ]
    await form.close()
    if not photos:
        raise HTTPException(400, advice)
    return photos, {key: value for key, value in form.items() if isinstance(value, str)}


def _rows(
    model: Model, photos: Sequence[Photo], fields: Mapping[str, str], gradcam: bool
) -> list[dict[str, Any]]:
    """In the order of the photos. A request with one that cannot be read is refused whole."""
    images, problems = decoded(photos, model.image_size)
    if problems:
        raise HTTPException(
            422, examples(f"{photos[row].name}: {why}" for row, why in problems.items())
        )
    columns = model.metadata.columns if model.metadata else []
    facts = pd.DataFrame(
        {column: [fields.get(column, "").strip()] * len(photos) for column in columns}
    )
    if model.metadata and (unknown := model.metadata.unknown_values(facts)):
        raise HTTPException(422, " ".join(unknown).replace(", which counts as missing", ""))
    findings = Findings.of(model, images)
    table = findings.table(model, facts if columns else None)
    table.insert(0, "image_id", image_ids([photo.name for photo in photos]))
    rows = records(table)
    if gradcam and not all(member.bodies for member in model.files.members):
        for row, picture in heat_pictures(model, images, findings).items():
            rows[row]["gradcam"] = data_url(encode(picture, "JPEG", quality=90), "image/jpeg")
    return rows


def _page(model: Model) -> str:
    decider = model.decider
    return rendered(
        "serve.html",
        drawn=model.files.description["drawn"],
        fields={column: list(values) for column, values in model.metadata.evidence.items()}
        if model.metadata
        else {},
        model={
            "classes": [[name, spelt_out(name)] for name in decider.classes],
            "sensitivity": decider.wanted_sensitivity,
            "most_bytes": MAX_REQUEST_BYTES,
        },
    )
