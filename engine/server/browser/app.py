"""The page's routes as an ASGI application, with the threads that go on when no browser is open."""

import threading

import anyio
from fastapi import FastAPI

from ..links import Links
from ..service import Service
from . import ask_routes, file_routes, job_routes, label_routes, link_routes, look_routes
from .jobs.runner import Runner
from .store import Store

PREFIX = "/page"
SWEEP_SECONDS = 600


def create_page_api(service: Service) -> FastAPI:
    app, options = FastAPI(openapi_url=None), service.options
    app.state.service, app.state.preparing = service, anyio.CapacityLimiter(1)
    app.state.links = Links(options.data_folder, options.max_data_mb * 2**20)
    app.state.store = Store(options)
    app.state.runner = Runner(service, app.state.store)
    for routes in (file_routes, ask_routes, look_routes, link_routes, job_routes, label_routes):
        app.include_router(routes.router, prefix=PREFIX)
    return app


def take_up_stored_work(app: FastAPI) -> None:
    """Once the server has its port."""

    def sweep_now_and_then() -> None:
        while not app.state.service.stopping.wait(SWEEP_SECONDS):
            app.state.store.sweep()

    app.state.links.sweep()
    app.state.store.sweep()
    app.state.runner.resume_all()
    threading.Thread(target=sweep_now_and_then, daemon=True).start()
