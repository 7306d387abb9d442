"""The pipeline's health, for one cluster or a fleet."""

from grafana_foundation_sdk.models.common import VisibilityMode
from grafana_foundation_sdk.models.dashboard import Dashboard

from board import board, cluster, several
from panels import ANY_IS_BAD, ANY_IS_ODD, Column, Panel, data_state, lines, number, occurrences, table, timeline
from queries import DATA_STATES, FRESH, MARGIN, VALID_UNTIL, increase, latest, or_zero, select
from queries import data_state as state_of_data

LAG = latest("stage_lag_seconds", "stage")
STOPPED = latest("stage_stopped", "stage")
BY_STAGE = "{{cluster}} {{stage}}"


def summary() -> list[Panel]:
    """The worst of the chosen clusters."""
    seen = f"group by (cluster) (last_over_time({VALID_UNTIL}[$__range]))"
    gaps = or_zero(f"count by (cluster) ({latest('gap', 'what')})", unless=select("gap"))
    return [
        data_state(),
        number("Clusters live", "With a valid heartbeat.", f"sum({MARGIN} > bool 0)"),
        number(
            "Clusters stale or silent",
            "Seen in the time range, and without a valid heartbeat now.",
            f"sum({seen} unless {FRESH} or 0 * {FRESH})",
            steps=ANY_IS_BAD,
        ),
        number("Gaps", "Kinds and objects that cannot be read or counted.", f"sum({gaps})", steps=ANY_IS_ODD),
        number("Worst lag", "Of any stage.", f"max({LAG})", "s", [(0, "green"), (10, "orange")]),
        number("Stages stopped", "By a bad record or topic.", f"sum({STOPPED})", steps=ANY_IS_BAD),
    ]


def trust() -> list[Panel]:
    """Whether the figures can be relied on."""
    alerts = 'ALERTS{alertname=~"Freeboard.+", cluster=~"$cluster|"}'
    return [
        timeline("Data over time", "Blank where no policy reported.", "cluster", state_of_data(), DATA_STATES),
        lines(
            "Time left on the heartbeat",
            "Normally above two thirds of `staleAfter`. Below zero, every decision is unknown.",
            {"{{cluster}}": MARGIN},
            "s",
        ),
        table("Gaps", "`freeboard report` gives each one's cause.", ["cluster", "what"], [Column("", select("gap"))]),
        table(
            "Alerts",
            "Needs freeboard's rules in this Prometheus.",
            ["alertname", "alertstate", "cluster", "subject"],
            [Column("", alerts)],
        ),
    ]


def flow() -> list[Panel]:
    """How much goes through, and how fast."""
    events = f"topk(10, sum by (kind) (rate({select('events_total')}[$__rate_interval])))"
    buckets = f"sum by (le) (rate({select('decision_latency_seconds_bucket')}[$__rate_interval]))"
    latency = {name: f"histogram_quantile({q}, {buckets}) >= 0" for name, q in [("Median", 0.5), ("99%", 0.99)]}
    recoveries = increase("stage_recoveries_total", "cluster, stage", "$__interval")
    return [
        lines("Events", "What the watchers append, by kind.", {"{{kind}}": events}, "cps"),
        lines("Lag", "The age of each stage's last frame when it was committed.", {BY_STAGE: LAG}, "s"),
        lines("Decision latency", "From a frame's tick to the commit of its decisions.", latency, "s").show_points(
            VisibilityMode.ALWAYS
        ),
        occurrences(
            "Recoveries",
            "Times that a stage dropped its state because the log failed.",
            {BY_STAGE: f"{recoveries} or 0 * {STOPPED}"},
        ),
    ]


def writers() -> list[Panel]:
    """The services that face the cluster."""
    columns = [
        Column("Config rejected", select("config_rejected"), "bool_yes_no", ANY_IS_BAD),
        Column("Enforcer may write", select("enforcer_active"), "bool_yes_no"),
        Column("Subjects failing", select("enforcer_failing"), steps=ANY_IS_BAD),
    ]
    writes = increase("enforcer_writes_total", "action, outcome", "$__interval")
    return [
        table("Watchers and enforcers", "The demo has neither.", ["cluster"], columns),
        occurrences("Enforcer writes", "An idle cluster gets none.", {"{{action}} {{outcome}}": writes}),
    ]


def build() -> Dashboard:
    """The dashboard."""
    rows = {"": [*summary(), *trust()], "Flow": flow(), "In the cluster": writers()}
    return board("pipeline", "Pipeline health", [several(cluster())], rows)
