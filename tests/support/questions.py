"""Questions, without going through the syntax."""

from engine.protocol.questions import Choice, Noul, Score


def yes_no(instructions):
    return Noul(type="noul", instructions=instructions)


def choice(instructions, options):
    return Choice(type="choice", instructions=instructions, criteria=options)


def score(instructions, levels):
    return Score(type="score", instructions=instructions, criteria=levels)
