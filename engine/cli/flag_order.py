"""What goes by the order of a command's arguments, which a parser does not keep."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from typer.core import TyperCommand

from ..protocol import InputError, quote

if TYPE_CHECKING:
    from ..jobs.conditions import Condition

ORDER, TYPED = "order of the flags", "arguments as typed"


class InOrder(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        ctx.meta[ORDER] = [parameter.name for parameter in self.make_parser(ctx).parse_args(list(args))[2]]
        ctx.meta[TYPED] = list(args)
        return super().parse_args(ctx, args)


def check_one_each(flag: str, typed: Sequence[str]) -> None:
    """Refuse a flag that is followed by two values.

    The shell makes `FLAG a*` into `FLAG a1 a2`, of which only the first is the flag's.
    """
    for place in (place for place, word in enumerate(typed[:-2]) if word == flag):
        if not typed[place + 2].startswith("-"):
            raise InputError(
                "{flag} takes one file or folder, and {next} follows it. Repeat the flag, or move that to the start.",
                flag,
                quote(typed[place + 2], 200),
            )


def wanted_in(order: Sequence[str], values: Mapping[str, Sequence[Any] | None]) -> list["Condition"]:
    """Return the conditions of `find`. `values` has what each of its five flags was given, by the names in `order`."""
    from ..jobs.conditions import Condition

    remaining = {name: iter(given or ()) for name, given in values.items()}
    flags = [(name, next(remaining[name])) for name in order if name in remaining]
    questions = [flag for flag in flags if flag[0] in ("question", "unwanted")]
    if not questions:
        raise InputError('Say what to find, as in: -q "A dog is on a sofa"')
    if len(questions) == 1:  # then its condition may stand anywhere
        flags.sort(key=lambda flag: flag not in questions)
    wanted: list[Condition] = []
    for name, value in flags:
        if name in ("question", "unwanted"):
            wanted.append(Condition(value, is_not=name == "unwanted"))
        elif wanted:
            wanted[-1] = replace(wanted[-1], **{name: value})
        else:
            raise InputError("With several questions, --is, --above and --below go after the one that they are for.")
    return wanted


@contextmanager
def naming_the_flags() -> Iterator[None]:
    """Say how `find` is given a condition, where a question needs one."""
    from ..jobs.conditions import NeedsOption

    try:
        yield
    except NeedsOption as error:
        raise InputError("{error} Give it after the question, with --is, --above or --below.", error) from None
