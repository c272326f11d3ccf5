"""The answers and features that a batch has kept of labelled pictures, so that teaching need not read those again."""

from ...protocol import Result
from ...protocol.views import NAMED_PAGE
from ...store import answers, pictures
from ...store.database import key_of
from .labels import Labels


def kept_results(labels: Labels) -> dict[int, Result]:
    """By the cases' places, for those that the batch has whole."""
    batch, found = labels.batch, {}
    for number, case in enumerate(labels.cases):
        named = NAMED_PAGE.fullmatch(case.picture)
        if not (batch and case.digest and case.task == batch.spec.task):
            continue
        picture = pictures.known_picture(batch.store, case.digest, named and int(named[2]), case.region) or 0
        about = batch.store, batch.spec.setup, [picture]
        known, features = answers.read_answers(*about)[picture], answers.read_features(*about).get(picture)
        stored = [known.get(key_of(case.task, label.question.to_dict())) for label in case.labels]
        whole = {str(i): one.as_answer(case.labels[i].question) for i, one in enumerate(stored) if one and one.is_whole}
        if features and len(whole) == len(stored):
            details = answers.read_replies(*about)[picture].details
            content = {**details, "answers": whole, "jevlens": details["jevlens"] | {"warnings": ()}}
            found[number] = Result(**content, features=features)
    return found
