"""Messages and results as JSON. Unlike the API's, it keeps logits and can be translated."""

from typing import Any

from ..protocol import Answer, InputError, Message, ModelError, Result, message_of, parse_question


def pack_message(value: Any) -> Any:
    if isinstance(value, Message):
        return {"template": value.template, "values": list(map(pack_message, value.values.values()))}
    return value if isinstance(value, int | float | tuple) else str(value)


def unpack_message(packed: Any) -> Any:
    return Message(packed["template"], *map(unpack_message, packed["values"])) if isinstance(packed, dict) else packed


def pack_result(result: Result) -> dict[str, Any]:
    answers = {
        name: {
            "question": answer.question.to_dict(),
            "probabilities": answer.distribution,
            "order_shift": answer.order_shift,
            "logits": answer.logits,
            "temperature": answer.temperature,
        }
        for name, answer in result.answers.items()
    }
    content = result.to_dict()
    content["answers"] = answers
    content["jevlens"]["warnings"] = list(map(pack_message, result.warnings))
    return content


def unpack_result(packed: dict[str, Any]) -> Result:
    answers = {
        name: Answer.of(**answer | {"question": parse_question(answer["question"], name)})
        for name, answer in packed["answers"].items()
    }
    details = packed["jevlens"] | {"warnings": list(map(unpack_message, packed["jevlens"]["warnings"]))}
    return Result.model_validate(packed | {"answers": answers, "jevlens": details})


def pack_outcome(outcome: Result | Exception) -> dict[str, Any]:
    if isinstance(outcome, Result):
        return {"result": pack_result(outcome)}
    return {"error": pack_message(message_of(outcome)), "passing": isinstance(outcome, ModelError)}


def unpack_outcome(packed: dict[str, Any]) -> Result | InputError | ModelError:
    if "error" in packed:
        return (ModelError if packed.get("passing") else InputError)(unpack_message(packed["error"]))
    return unpack_result(packed["result"])
