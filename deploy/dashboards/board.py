"""What every dashboard has: its variables, its links to the others, and rows of panels."""

from collections.abc import Mapping, Sequence
from itertools import count

from grafana_foundation_sdk.builders import dashboard
from grafana_foundation_sdk.models import dashboard as model

import queries
from panels import DATASOURCE, Panel


def variable(name: str, series: str) -> dashboard.QueryVariable:
    """A choice of one value of the label with this name."""
    query = f"label_values({series}, {name})"
    choice = (
        dashboard.QueryVariable(name).label(name.capitalize()).datasource(DATASOURCE).query(query).definition(query)
    )
    return choice.refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED).sort(model.VariableSort.ALPHABETICAL_ASC)


def several(choice: dashboard.QueryVariable) -> dashboard.QueryVariable:
    """Makes it a choice of any values, with all of them at first."""
    return choice.multi(True).include_all(True).all_value(".*").current(model.VariableOption(True, "All", "$__all"))


def cluster() -> dashboard.QueryVariable:
    """The clusters that were served at any time in the range, so that a dead one stays in the list."""
    return variable("cluster", "freeboard_stage_stopped")


def namespaces() -> dashboard.QueryVariable:
    """The chosen cluster's namespaces."""
    return several(variable("namespace", queries.select("namespace_requested")))


def board(
    name: str, title: str, variables: Sequence[dashboard.QueryVariable], rows: Mapping[str, Sequence[Panel]]
) -> model.Dashboard:
    """A dashboard. A row with no title has no heading."""
    page = dashboard.Dashboard(f"freeboard / {title}").uid(f"freeboard-{name}").tags(["freeboard"])
    page.time("now-1h", "now").refresh("30s").tooltip(model.DashboardCursorSync.CROSSHAIR)
    others = dashboard.DashboardLink("freeboard").type(model.DashboardLinkType.DASHBOARDS).tags(["freeboard"])
    page.link(others.include_vars(True).keep_time(True))
    page.variables([dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus"), *variables])
    ids = count(1)
    for heading, panels in rows.items():
        if heading:
            page.with_row(dashboard.Row(heading).id(next(ids)))
        for panel in panels:
            page.with_panel(panel.id(next(ids)))
    return page.build()
