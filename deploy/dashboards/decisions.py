"""Decisions and holds: what may go ahead, and what waits for a person."""

from grafana_foundation_sdk.models.dashboard import Dashboard

from board import board, cluster, namespaces
from panels import ANY_IS_BAD, ANY_IS_ODD, Column, Panel, data_state, lines, number, occurrences, table, timeline
from queries import VERDICTS, count_verdicts, figure, increase, latest, verdict_index

GATES = 'subject=~"gate/.+"'
DEFAULTS = 'subject=~"memory-default/($namespace)"'


def verdicts(title: str, description: str, subjects: str) -> list[Panel]:
    """Some subjects' verdicts now, and over time."""
    standing = Column("", latest("verdict", "subject, verdict, reason", subjects))
    return [
        table(title, description, ["subject", "verdict", "reason"], [standing], width=9),
        timeline(
            f"{title} over time", "Blank where no policy reported.", "subject", verdict_index(subjects), VERDICTS, 15
        ),
    ]


def summary() -> list[Panel]:
    """How many subjects are in each state."""
    return [
        data_state(),
        number("Gates closed", "", count_verdicts(GATES, 'verdict="DENY"'), steps=ANY_IS_BAD),
        number(
            "Holds to acknowledge",
            "`freeboard decisions --type hold` prints the command for each.",
            count_verdicts(DEFAULTS, 'reason=~"Lowering|AwaitingAck"'),
            steps=ANY_IS_ODD,
        ),
        number(
            "Holds with blockers",
            "The default would stop some container from being created. Give it a memory limit of its own.",
            count_verdicts(DEFAULTS, 'reason="Blocked"'),
            steps=ANY_IS_ODD,
        ),
        number(
            "Foreign policies",
            "Namespaces with a memory LimitRange of their own, where freeboard sets none.",
            count_verdicts(DEFAULTS, 'reason="ForeignPolicy"'),
        ),
        number(
            "Unknown subjects",
            "Of every kind. Consumers must not go ahead on these.",
            count_verdicts('subject=~".+"', 'verdict="UNKNOWN"'),
            steps=ANY_IS_ODD,
        ),
    ]


def activity() -> list[Panel]:
    """What is published."""
    replenishments = 'type="replenishment"'
    changes = increase("decisions_total", "type, verdict", "$__interval", 'type!="replenishment"')
    return [
        lines(
            "Recommended replicas",
            "One for each available node of its pool. It rises at once, and falls after `scaleDownAfter`.",
            {"{{subject}}": figure("replicas", "subject")},
            width=8,
        ).decimals(0),
        occurrences(
            "Changes of decision",
            "A steady stream is a subject that flaps; `settle` calms a gate.",
            {"{{type}} {{verdict}}": changes},
            width=8,
        ),
        occurrences(
            "Replenishments",
            "Times that a budget's room grew, or that someone asked about it.",
            {"Replenishments": increase("decisions_total", "cluster", "$__interval", replenishments)},
            width=8,
        ),
    ]


def build() -> Dashboard:
    """The dashboard."""
    rows = {
        "": summary(),
        "Gates": verdicts("Gates", "`freeboard explain SUBJECT` has the figures.", GATES),
        "Holds": verdicts("Default memory limits", "DENY is a hold, or a foreign policy.", DEFAULTS),
        "Activity": activity(),
    }
    return board("decisions", "Decisions and holds", [cluster(), namespaces()], rows)
