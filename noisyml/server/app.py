"""The page's addresses, and the server that answers them.

Every address starts with a secret token. It is in the path, and not in a cookie, because a browser sends its
cookies to every port of a host.
"""

import logging
import mimetypes
import secrets
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import waitress
from flask import Blueprint, Flask, Response, abort, render_template, request
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException

from noisyml._base.folders import name_reviewer
from noisyml._base.messages import Terms, message_of, spell
from noisyml.server.session import MODES, ConflictError, Review
from noisyml.workflows.audit_result import REPORT

HOST = "127.0.0.1"
LARGEST_REQUEST = 2**22  # bytes; enough for an answer with 100,000 tags
THREADS = 6  # so that pictures, figures and a report never keep an answer waiting
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_REPORT_POLICY = (
    "default-src 'none'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'none'; sandbox"
)
_MODE = f"<any({', '.join(MODES)}):mode>"


def serve(folder: Path, announce: Callable[[str], None], port: int = 0, seed: int = 0) -> None:
    """Serve the review of the audit in ``folder`` on this computer, until it is interrupted.

    ``announce`` gets the page's address once that answers. The ``port`` 0 takes a free one. ``seed`` sets the
    order of the rows when a round starts.
    """
    token = secrets.token_urlsafe(24)
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # it warns of each request that has to wait
    with ExitStack() as cleanup:
        app = create_app(review := Review(folder, cleanup, seed, in_background=True), token)
        try:
            server = waitress.create_server(
                app, host=HOST, port=port, threads=THREADS, max_request_body_size=LARGEST_REQUEST
            )
        except OSError as error:
            raise ValueError(f"The port {port} cannot be used: {error.strerror}. Take another.") from None
        cleanup.callback(server.close)
        name_reviewer(review.folder, f", on port {server.effective_port}")
        announce(f"http://{HOST}:{server.effective_port}/{token}/")
        server.run()


def create_app(review: Review, token: str) -> Flask:
    mimetypes.add_type(
        "text/javascript", ".js"
    )  # Windows' registry may call it plain text, which no browser runs
    app = Flask(__name__, static_url_path=f"/{token}/static")
    app.register_blueprint(_routes(review), url_prefix=f"/{token}")

    @app.before_request
    def guard() -> None:
        # Another site can point its own name at 127.0.0.1, or make the browser send a request from its page.
        if request.host.partition(":")[0] not in (HOST, "localhost"):
            abort(403, f"This page answers only as {HOST} or localhost.")
        origin = request.origin or (request.host_url if request.method in ("GET", "HEAD") else "")
        if origin.rstrip("/") != request.host_url.rstrip("/"):
            abort(403, "This request comes from another page.")
        if not secrets.compare_digest(request.path.split("/")[1].encode(), token.encode()):
            abort(403, "This address is not the review's. Open the one that 'noisyml review' printed last.")

    @app.after_request
    def add_headers(response: Response) -> Response:
        for name, value in _HEADERS.items():
            response.headers.setdefault(name, value)
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    @app.errorhandler(HTTPException)
    def refused(error: HTTPException) -> ResponseReturnValue:
        if request.accept_mimetypes.best == "text/html":  # a tab was opened or loaded again
            return render_template("refused.html", reason=error.description), error.code or 500
        return {"error": error.description}, error.code or 500

    @app.errorhandler(ValueError)
    def bad_input(error: ValueError) -> ResponseReturnValue:
        return {"error": spell(message_of(error), Terms.FLAGS)}, 400

    @app.errorhandler(OSError)
    def not_written(error: OSError) -> ResponseReturnValue:
        return {
            "error": f"{error.filename or review.folder}: {error.strerror}." if error.strerror else str(error)
        }, 500

    @app.errorhandler(ConflictError)
    def conflict(error: ConflictError) -> ResponseReturnValue:
        return {"error": "Another tab has answered meanwhile.", "view": error.view}, 409

    return app


def _routes(review: Review) -> Blueprint:
    routes = Blueprint("review", __name__)
    routes.add_url_rule("/", "page", lambda: render_template("review.html"))
    routes.add_url_rule("/about", "about", review.about)
    routes.add_url_rule("/progress", "progress", review.progress)
    routes.add_url_rule("/report", "report", lambda: {"message": review.update_report()}, methods=["POST"])
    routes.add_url_rule("/corrected", "fix", lambda: {"message": review.write_corrected()}, methods=["POST"])

    @routes.get(f"/{_MODE}")
    def view(mode: str) -> ResponseReturnValue:
        return {"view": review.view(mode, request.args.get("place", type=int))}

    @routes.post(f"/{_MODE}/<int:row>")
    def answer(mode: str, row: int) -> ResponseReturnValue:
        body = request.get_json()
        if not isinstance(body, dict) or body.keys() != {"answer", "replaces"}:
            abort(400, "Send the answer, and the one that it replaces.")
        view = review.answer(mode, row, body["answer"], body["replaces"])
        return {"view": view, "hints": review.hints(row) if review.is_answered(mode, row) else None}

    @routes.get(f"/{REPORT}")
    def report_page() -> ResponseReturnValue:
        content = (review.folder / REPORT).read_bytes()
        return Response(content, mimetype="text/html", headers={"Content-Security-Policy": _REPORT_POLICY})

    @routes.get("/pictures/<int:row>")
    def picture(row: int) -> ResponseReturnValue:
        try:
            content = review.picture(row)
        except ValueError:  # its message has the path, which may tell the class
            abort(404, "This row has no picture that can be read.")
        return Response(content, mimetype="image/jpeg", headers={"Cache-Control": "private, max-age=3600"})

    return routes
