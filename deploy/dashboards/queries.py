"""PromQL that tells unknown from zero.

The services keep serving their last figures after the heartbeat has expired, and omit those that a gap hides. So each
figure is joined with the heartbeat, and a count of nothing is zero only while nothing is unknown.
"""

VALID_UNTIL = 'freeboard_valid_until_timestamp_seconds{cluster=~"$cluster"}'
# Against the time of the scrape, so that a long scrape interval does not pass for staleness.
MARGIN = f"max by (cluster) ({VALID_UNTIL} - timestamp({VALID_UNTIL}))"
FRESH = f"({MARGIN} > 0)"

IN_NAMESPACES = 'namespace=~"$namespace"'
BYTES = ".*(memory|storage|disk|hugepages-[^/]+)"

DATA_STATES = ["Live", "Has gaps", "Stale"]
VERDICTS = ["ALLOW", "WARN", "DENY", "UNKNOWN"]


def select(metric: str, *matchers: str) -> str:
    """A metric of the chosen clusters."""
    return "freeboard_" + metric + "{" + ", ".join(['cluster=~"$cluster"', *matchers]) + "}"


def latest(metric: str, by: str, *matchers: str) -> str:
    """A gauge, once: two replicas can both show a cluster while it moves between them."""
    return f"max by ({', '.join(filter(None, ['cluster', by]))}) ({select(metric, *matchers)})"


def fresh(expression: str) -> str:
    """An expression, while its cluster's heartbeat is valid."""
    return f"(({expression}) and on (cluster) {FRESH})"


def figure(metric: str, by: str, *matchers: str) -> str:
    """A gauge that is absent while it is stale."""
    return fresh(latest(metric, by, *matchers))


def or_zero(expression: str, unless: str) -> str:
    """A figure for each cluster. With no series it is zero, unless the second expression has one."""
    return fresh(f"{expression} or (0 * {FRESH} unless on (cluster) {unless})")


def count_verdicts(subjects: str, which: str) -> str:
    """How many subjects have such a verdict or reason."""
    count = f"count by (cluster) ({latest('verdict', 'subject', subjects, which)})"
    return or_zero(count, unless=select("verdict", subjects, 'verdict="UNKNOWN"'))


def verdict_index(subjects: str) -> str:
    """Each subject's verdict, as an index of VERDICTS."""
    matchers = [f'verdict="{verdict}"' for verdict in VERDICTS]
    terms = [f"{index} * {select('verdict', subjects, matcher)}" for index, matcher in enumerate(matchers)]
    return f"max by (subject) ({' or '.join(terms)})"


def data_state() -> str:
    """Whether each cluster's figures can be trusted, as an index of DATA_STATES."""
    return f"2 + 0 * ({MARGIN} <= 0) or {latest('gap', '')} or 0 * {FRESH}"


def increase(metric: str, by: str, window: str, *matchers: str) -> str:
    """By how much a counter grew."""
    return f"round(sum by ({by}) (increase({select(metric, *matchers)}[{window}])))"
