"""`lesionforge serve`: keep a model loaded behind a page and a JSON interface."""

import ipaddress
import socket
from collections.abc import Sequence
from importlib.util import find_spec

import numpy as np

from lesionforge.data.errors import UserError
from lesionforge.data.pixels.selection import Selection
from lesionforge.pipeline.models.findings import Findings
from lesionforge.pipeline.models.model import Model

_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
_MOST_CONNECTIONS = 32  # each may hold a whole request in memory


def serve(
    model: Model, host: str = "127.0.0.1", port: int = 8000, names: Sequence[str] = ()
) -> None:
    """Runs until it is interrupted. `names` are further host names to answer to."""
    if not all(map(find_spec, ("fastapi", "uvicorn", "python_multipart"))):
        raise UserError("serve needs more libraries: pip install fastapi uvicorn python-multipart")
    import uvicorn

    from lesionforge.pipeline.web.app import make_app

    # The first answer loads the members.
    Findings.of(model, Selection.of(np.zeros((1, model.image_size, model.image_size, 3), np.uint8)))
    app = make_app(model, [*_LOOPBACK_NAMES, host, *names])
    with _listening(host, port) as listener:
        address, port = listener.getsockname()[:2]
        if not ipaddress.ip_address(address).is_loopback:
            print(
                "Anyone who reaches this machine can use the model, and photos travel unencrypted."
            )
        print(
            f"Open http://{f'[{host}]' if ':' in host else host}:{port}/ . Ctrl-C stops it.",
            flush=True,
        )
        config = uvicorn.Config(
            app, log_level="warning", limit_concurrency=_MOST_CONNECTIONS, proxy_headers=False
        )
        uvicorn.Server(config).run([listener])


def _listening(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except (OSError, OverflowError) as error:
        raise UserError(
            f"Cannot listen on {host}, port {port}: {error}. Choose another --host or --port."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or an answer waits for an ACK
    return listener
