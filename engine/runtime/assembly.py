"""The last part of a request: calibrate, average over rotations, and report."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..prompt.plan import Plan
from ..protocol import Answer, Message, PromptText, Result
from ..protocol.result import Details, Looked, PictureFeatures, Reused, Timing, Usage
from ..render.html import DrawnResult
from ..store.lessons import Lessons
from .loading import ModelInfo
from .work import Logits, Outcome


def assemble(
    model: ModelInfo,
    plan: Plan,
    logits: Mapping[bytes, Logits],
    outcomes: Sequence[Outcome],
    looked: Mapping[str, Looked],
    seconds: float,
) -> Result:
    scored = {key for outcome in outcomes for key in outcome.scored}
    answers, known = {}, 0
    for prompt in plan.prompts:
        for name, question in prompt.questions.items():
            rows = [branch.by_option(logits[branch.key].values) for branch in prompt.rotations[name]]
            answers[name] = Answer.from_logits(question, rows, model.calibration.temperature(question))
            known += scored.isdisjoint(branch.key for branch in prompt.rotations[name])
    answers = {name: answers[name] for name in plan.request.questions}
    from_model = [warning for row in logits.values() for warning in row.warnings]
    if plan.request.explain and not looked:
        from_model.append(Message("There is no picture, so there is no map of where the model looked."))
    encoded = sum(outcome.media_encoded for outcome in outcomes)
    media = {one.digest for prompt in plan.prompts for one in prompt.media}
    ran_prefix = any(outcome.ran_prefix for outcome in outcomes)
    stages = {stage: sum(one.seconds[stage] for one in outcomes) for stage in ("vision_s", "prefix_s", "questions_s")}
    details = Details(
        warnings=tuple(dict.fromkeys([*model.warnings, *plan.warnings, *from_model])),
        tokens_computed=sum(outcome.tokens_computed for outcome in outcomes),
        media_encoded=encoded,
        reused=Reused(media=max(0, len(media) - encoded), prefix=not ran_prefix, answers=known),
        timing=Timing(plan_s=plan.seconds, total_s=plan.seconds + seconds, **stages),
        device=model.device,
        dtype=model.dtype,
        order_shift={name: one.order_shift for name, one in answers.items() if one.order_shift is not None} or None,
        looked={name: looked[name] for name in answers if name in looked} or None,
    )
    return DrawnResult(
        model=model.name,
        answers=answers,
        usage=Usage(input_tokens=plan.input_tokens, output_tokens=len(answers)),
        jevlens=details,
        prefix_tokens=sum(len(prompt.tokens) for prompt in plan.prompts),
        prompt=PromptText.joined([prompt.text for prompt in plan.prompts], answers),
    )


def with_lessons(result: Result, plan: Plan, means: Mapping[bytes, Any], lessons: Lessons | None) -> Result:
    """`means` has the mean feature of each prompt that a lesson can be about, by its media."""
    features_of = {
        name: PictureFeatures(means[prompt.media_key], prompt.media_key.hex()[:16])
        for prompt in plan.prompts
        if prompt.media_key in means
        for name in prompt.questions
    }
    if plan.request.with_features:
        result = result.model_copy(update={"features": next(iter(features_of.values()), None)})
    if lessons is None:
        return result
    if any(name not in features_of and lessons.lesson_for(answer.question) for name, answer in result.answers.items()):
        unused = Message("A lesson was not used, since it is for one picture at the model's full image budget.")
        result = result.with_warnings([unused])
    return lessons.applied(result, features_of)
