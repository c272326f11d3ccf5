"""The page's routes as an ASGI application, with the threads that go on when no browser is open."""

import threading
from weakref import WeakValueDictionary

import anyio
from cachetools import TTLCache
from fastapi import FastAPI

from ...media.change import HEARTBEAT_SECONDS
from ..links import Links
from ..service import Service
from . import ask_routes, file_routes, job_routes, link_routes, live_routes, look_routes, previews, table_routes
from .jobs.opened import Opened
from .jobs.runner import Runner
from .memo import Memo
from .storage import Storage

PREFIX = "/page"
SWEEP_SECONDS = 600


def create_page_api(service: Service, opened: Opened | None = None) -> FastAPI:
    app, options = FastAPI(openapi_url=None), service.options
    app.state.service, app.state.preparing = service, anyio.CapacityLimiter(1)
    app.state.asking = WeakValueDictionary()  # the tickets of the page's requests, for their progress
    app.state.watched = TTLCache(live_routes.CAMERAS, HEARTBEAT_SECONDS)
    app.state.links = Links(options.data_folder, options.max_data_mb * 2**20)
    app.state.cards = Memo(previews.CARDS_BYTES, len)
    app.state.storage = Storage(options)
    app.state.runner = Runner(service, app.state.storage, opened)
    service.count_jobs = app.state.runner.count_running
    for routes in (file_routes, ask_routes, live_routes, look_routes, link_routes, job_routes, table_routes, previews):
        app.include_router(routes.router, prefix=PREFIX)
    return app


def take_up_stored_work(app: FastAPI) -> None:
    """Take up the work that an earlier run of the server stored. Call it once the server has its port."""

    def sweep_now_and_then() -> None:
        while not app.state.service.stopping.wait(SWEEP_SECONDS):
            app.state.storage.sweep()

    app.state.links.sweep()
    app.state.storage.sweep()
    app.state.runner.resume_all()
    threading.Thread(target=sweep_now_and_then, daemon=True).start()
    if opened := app.state.runner.opened:
        threading.Thread(target=opened.keep_in_step, args=[app.state.service.stopping], daemon=True).start()
