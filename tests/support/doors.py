"""The page's routes as one browser calls them, and a batch in a process that is killed at a chosen moment."""

import csv
import html
import io
import itertools
import json
import multiprocessing
import os
import re
import signal
import sys
from contextlib import chdir
from multiprocessing import forkserver
from pathlib import Path

from fastapi.testclient import TestClient

from engine.jobs.table import run as batch_run
from engine.server.browser.app import create_page_api
from engine.server.browser.jobs.opened import open_for_page
from engine.server.options import ServerOptions
from engine.server.service import Service
from engine.store.database import Database

from .places import ROOT
from .servers import until
from .tables import ByContent, picture

PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload([__name__])


class Page:
    """No thread exports an opened table meanwhile, so a test decides when that happens."""

    def __init__(self, data, opened=None, model=None, key="a", address="127.0.0.1", app=None, **options):
        self.model, options = (
            getattr(model, "local", model) or ByContent(),
            ServerOptions(data_dir=Path(data).resolve(), **options),
        )
        self.opened = opened and open_for_page(Path(opened), options.data_folder)
        if self.opened:
            self.opened.begin(self.model, 1)
        self.app, self.job = app or create_page_api(Service(self.model, options), self.opened), "table"
        headers = {"jevlens-browser": key * 32}
        self.client = TestClient(self.app, "http://localhost/page", headers=headers, client=(address, 1))

    def close(self, politely=True):
        if politely:
            self.opened.sync(quiet_for=0)
        self.opened.store.close()

    def get(self, path, **query):
        return _json(self.client.get(path, params=query))

    def post(self, path, content=None):
        return _json(self.client.post(path, json=content))

    def upload(self, name, content):
        return _json(self.client.post("/upload", params={"name": name}, content=content))

    def photos(self, *numbers):
        return [self.upload(f"{number}.png", picture(number)) for number in numbers]

    def run(self, questions, files=(), kind="batch", **fields):
        """Returns the job's id, which the other methods use from then on."""
        self.job = self.post("/jobs", {"kind": kind, "questions": "\n".join(questions), "files": files} | fields)["id"]
        until(lambda: self.get("/jobs", kind=kind)["jobs"][0]["state"] != "running")
        return self.job

    def text(self, **search):
        return " ".join(html.unescape(re.sub("<[^>]*>", " ", self.get(f"/jobs/{self.job}", **search)["html"])).split())

    def row_ids(self, **search):
        """By name."""
        shown = self.get(f"/jobs/{self.job}", **search)["html"]
        return {
            html.unescape(name): int(row)
            for name, row in re.findall(r'alt=""><span[^>]*>([^<]*)</span><button[^>]*row="(\d+)', shown)
        }

    def offer(self, name=None):
        return self.get(f"/jobs/{self.job}/labelling", **({"row": self.row_ids()[name]} if name else {}))

    def mark(self, name=None, offer=None, **options):
        """Confirms the row of that name, or the one that is offered, with some options changed."""
        offer = offer or self.offer(name)
        content = {"digest": offer["digest"], "labels": offer["labels"] | options, "seen": offer["seen"], "search": {}}
        return self.post(f"/jobs/{self.job}/marks/{offer['row']}", content)

    def undo(self):
        last = self.offer()["last"]
        return self.post(f"/jobs/{self.job}/undo/{last['row']}", {"action": last["action"], "search": {}})

    def teach(self):
        self.post(f"/jobs/{self.job}/teach")

    def download(self, name, language="en"):
        reply = self.client.get(f"/jobs/{self.job}/files/{name}", headers={"Accept-Language": language})
        assert reply.status_code == 200, reply.text
        return reply.content

    def rows(self, language="en"):
        """Of its CSV, by name."""
        text = self.download("batch.csv", language).decode("utf-8-sig")
        return {row["file"]: row for row in csv.DictReader(io.StringIO(text, newline=""))}

    def labels(self):
        rows = map(json.loads, self.download("batch.jsonl").splitlines())
        return {row["file"]: row["labels"] for row in rows if "labels" in row}


def _json(reply):
    assert reply.status_code == 200, reply.text
    return reply.json()


def killed(kind, count, function, *arguments):
    """Calls it in a process that is killed before step `count` of a kind: "query", or "file" renamed or removed.

    Returns whether it came to that.
    """
    with chdir(ROOT):  # from where it can import this file, once for all
        forkserver.ensure_running()
    process = PROCESSES.Process(target=_until_killed, args=(Path.cwd(), kind, count, function, arguments))
    process.start()
    process.join()
    assert process.exitcode in (0, -signal.SIGKILL)
    return process.exitcode != 0


def _until_killed(folder, kind, count, function, arguments):
    def step(of_kind):
        if of_kind == kind and next(steps) == count:
            os.kill(os.getpid(), signal.SIGKILL)

    def counted(store, *others):
        step("query")
        return query(store, *others)

    os.chdir(folder)
    steps, query, Database.query, batch_run.QUICK_SECONDS = itertools.count(1), Database.query, counted, -1
    sys.addaudithook(lambda event, _: event in ("os.rename", "os.link", "os.remove", "os.rmdir") and step("file"))
    function(*arguments)
