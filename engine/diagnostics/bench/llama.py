"""JevLens on a llama-server, against the same server asked question by question."""

import logging
import secrets
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

from ...api.engine import Engine
from ...prompt.plan import Prompt
from ...protocol import Answer, parse_request
from ...runtime.settings import Settings
from .report import machine, summary
from .sides import NEW_PICTURE, Round, Workload, time_cases, timed

BASELINE = "question by question"

log = logging.getLogger("jevlens")


def race_llama(settings: Settings, size: tuple[int, int], questions: int, rounds: int, alone: bool) -> dict[str, Any]:
    engine = Engine.from_settings(settings)
    ours, theirs = [], []
    try:
        with tempfile.TemporaryDirectory() as folder:
            for number in range(1, rounds + 1):
                # The server keeps prompts, so each round has tasks that it has never seen.
                workload = Workload.write(Path(folder), size, questions, f"{secrets.randbelow(10**6):06}: ")
                (prompt,) = engine.local.plan(parse_request(workload.cases[NEW_PICTURE])).prompts
                engine.local.clear_caches()
                if not alone:
                    log.info("Round %d of %d: %s", number, rounds, BASELINE)
                    seconds, (yes, tokens) = timed(partial(_one_by_one, engine, prompt))
                    theirs.append(Round(dict.fromkeys(workload.cases, seconds), None, yes, {NEW_PICTURE: tokens}))
                log.info("Round %d of %d: jevlens", number, rounds)
                ours.append(time_cases(engine, workload))
    finally:
        engine.close()
    sides = {"jevlens": summary(ours, ours)}
    if theirs:
        sides[BASELINE] = summary(theirs, ours)
    return {
        "model": engine.model,
        "device": engine.device,
        "dtype": engine.dtype,
        "weights": settings.weights,
        "machine": machine(engine.local.info.hardware),
        "picture": {"size": size, "seen_at": prompt.sizes[0].size},
        "questions": questions,
        "rounds": rounds,
        "multiply_rate": None,
        "sides": sides,
        "notes": [],
    }


def _one_by_one(engine: Engine, prompt: Prompt) -> tuple[list[float], int]:
    """The probabilities of yes, and the tokens that the server computed for them."""
    backend: Any = engine.local.runner.backend
    features, yes, tokens = backend.encode(prompt.media), [], 0
    for number, (name, question) in enumerate(prompt.questions.items(), 1):
        log.info("Question %d of %d", number, len(prompt.questions))  # on a CPU, each can take minutes
        (branch,) = prompt.rotations[name]
        scores = backend.score_whole(prompt.tokens, features, branch)
        temperature = engine.local.info.calibration.temperature(question)
        yes.append(Answer.from_logits(question, [branch.by_option(scores.rows[0])], temperature).distribution[0])
        tokens += scores.tokens
    return yes, tokens
