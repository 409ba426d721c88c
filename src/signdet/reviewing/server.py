"""The review page's server. It answers its own page on this computer, and nobody else."""

import logging
import mimetypes
from pathlib import Path
from typing import Any

import waitress
from flask import Flask, Response, abort, request
from pydantic import TypeAdapter, ValidationError

from signdet.core.errors import SigndetError, explain
from signdet.reviewing.folder import Action, ReviewedFolder
from signdet.reviewing.preview import Preview
from signdet.system.files import printable

HOST = "127.0.0.1"
_MOST_REQUEST_BYTES = 10_000
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; media-src blob:; img-src data:; "
    "frame-ancestors 'none'; base-uri 'none'; form-action 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",  # the browser keeps no copy of anybody's video
}


def create_server(folder: Path, port: int) -> Any:
    """It listens at once, on `effective_port`, and answers during `run()`."""
    app = create_app(ReviewedFolder(folder))
    mimetypes.add_type("text/javascript", ".js")  # the registry of Windows may say otherwise
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # requests may wait their turn
    try:
        # A browser opens up to six connections, and a decision must not wait for video.
        return waitress.create_server(
            app, host=HOST, port=port, threads=8, max_request_body_size=_MOST_REQUEST_BYTES
        )
    except OSError as error:
        raise SigndetError(
            f"Port {port} cannot be used ({error.strerror}). Choose another, or leave --port out."
        ) from error


def create_app(folder: ReviewedFolder) -> Flask:
    app, actions = Flask(__name__, static_folder="page", static_url_path=""), TypeAdapter(Action)

    @app.before_request
    def refuse_other_sites() -> None:
        """Another site can point its own name at this computer, so the name counts too."""
        own = f"http://{request.host}"
        if (
            request.host.partition(":")[0] not in (HOST, "localhost")
            or request.headers.get("Origin", own) != own
            or request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin")
        ):
            abort(403, "Only the review page may ask this. Paste its address into the browser.")

    @app.after_request
    def with_headers(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @app.errorhandler(SigndetError)
    @app.errorhandler(OSError)
    def refusal(error: SigndetError | OSError) -> tuple[dict[str, str], int]:
        return {"error": printable(explain(error))}, 409

    @app.get("/")
    def page() -> Response:
        return app.send_static_file("index.html")

    @app.get("/state")
    def state() -> dict[str, Any]:
        return folder.state(request.args.get("version", ""))

    @app.post("/actions")
    def act() -> dict[str, Any]:
        try:
            action = actions.validate_python(request.json)  # a form cannot send JSON's type
        except ValidationError:
            abort(400)
        return folder.act(action)

    @app.get("/videos/<key>")
    def preview(key: str) -> dict[str, Any]:
        return Preview.of(folder.video(key))._asdict()

    @app.get("/videos/<key>/<int:number>")
    def piece(key: str, number: int) -> Response:
        video = folder.video(key)
        return Response(Preview.of(video).piece(video, number), mimetype="video/mp4")

    return app
