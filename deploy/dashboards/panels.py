"""The kinds of panel, each of which shows a missing figure as unknown."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from string import ascii_uppercase

from grafana_foundation_sdk.builders import bargauge, common, dashboard, prometheus, stat, statetimeline, timeseries
from grafana_foundation_sdk.builders import table as tables
from grafana_foundation_sdk.models import common as style
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

import queries

Panel = stat.Panel | timeseries.Panel | bargauge.Panel | statetimeline.Panel | tables.Panel
Steps = Sequence[tuple[float, str]]

DATASOURCE = style.DataSourceRef(type_val="prometheus", uid="${datasource}")
UNKNOWN = "unknown"
GREY = "#8e8e8e"
HEIGHT = 8

PLAIN: Steps = [(0, "text")]
FULLNESS: Steps = [(0, "green"), (0.9, "orange"), (1, "red")]
ANY_IS_BAD: Steps = [(0, "green"), (1e-9, "red")]
ANY_IS_ODD: Steps = [(0, "green"), (1e-9, "orange")]
COLOURS = {
    **dict(zip(queries.VERDICTS, ["green", "orange", "red", GREY], strict=True)),
    **dict(zip(queries.DATA_STATES, ["green", "orange", GREY], strict=True)),
}


@dataclass(frozen=True)
class Column:
    """A table's column of figures."""

    title: str
    expression: str
    unit: str = "short"
    steps: Steps = field(default_factory=list)


def _query(expression: str, index: int = 0) -> prometheus.Dataquery:
    return prometheus.Dataquery().datasource(DATASOURCE).ref_id(ascii_uppercase[index]).expr(expression)


def _thresholds(steps: Steps) -> dashboard.ThresholdsConfig:
    # Grafana gives a missing value the first colour.
    known = [model.Threshold(value=value, color=colour) for value, colour in steps]
    return dashboard.ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE).steps([model.Threshold(color=GREY), *known])


def _names(names: Mapping[str, str]) -> list[model.ValueMapping]:
    return [model.ValueMap({key: model.ValueMappingResult(name, COLOURS[name]) for key, name in names.items()})]


def _states(states: Sequence[str]) -> list[model.ValueMapping]:
    return _names({str(index): name for index, name in enumerate(states)})


def _colour(mode: model.FieldColorModeId) -> dashboard.FieldColor:
    return dashboard.FieldColor().mode(mode)


def _describe(panel: Panel, title: str, description: str, width: int, height: int) -> None:
    panel.title(title).description(description).datasource(DATASOURCE).span(width).height(height).no_value(UNKNOWN)


def number(title: str, description: str, expression: str, unit: str = "short", steps: Steps = PLAIN) -> stat.Panel:
    """One figure as it is now. An instant query never shows an older one in its place."""
    panel = stat.Panel().with_target(_query(expression).instant()).unit(unit).thresholds(_thresholds(steps))
    _describe(panel, title, description, width=4, height=4)
    return panel.graph_mode(style.BigValueGraphMode.NONE).reduce_options(common.ReduceDataOptions().calcs(["last"]))


def data_state() -> stat.Panel:
    """Opens each dashboard, and says how to read an empty panel."""
    description = (
        "For the worst of the chosen clusters. Live: an empty panel means that there is nothing to show. "
        "Has gaps: what depends on a gap is left out. Stale or unknown: every figure is."
    )
    panel = number("Data", description, f"max({queries.data_state()})", steps=[])
    return panel.mappings(_states(queries.DATA_STATES)).color_mode(style.BigValueColorMode.BACKGROUND_SOLID)


def lines(
    title: str, description: str, series: Mapping[str, str], unit: str = "short", width: int = 12
) -> timeseries.Panel:
    """Expressions over time, by legend. A line breaks where its figure is unknown."""
    panel = timeseries.Panel().unit(unit).axis_soft_min(0).span_nulls(False).line_width(2).fill_opacity(8)
    _describe(panel, title, description, width, HEIGHT)
    for index, (legend, expression) in enumerate(series.items()):
        panel.with_target(_query(expression, index).range().legend_format(legend))
    tooltip = common.VizTooltipOptions().mode(style.TooltipDisplayMode.MULTI).sort(style.SortOrder.DESCENDING)
    panel.line_interpolation(style.LineInterpolation.STEP_AFTER).show_points(style.VisibilityMode.NEVER)
    panel.color_scheme(_colour(model.FieldColorModeId.PALETTE_CLASSIC))
    return panel.legend(common.VizLegendOptions().show_legend(True)).tooltip(tooltip)


def stacked(panel: timeseries.Panel) -> timeseries.Panel:
    """Draws lines as the parts of a whole."""
    return panel.stacking(common.StackingConfig().mode(style.StackingMode.NORMAL)).fill_opacity(60).line_width(0)


def occurrences(title: str, description: str, series: Mapping[str, str], width: int = 12) -> timeseries.Panel:
    """Counts in each `$__interval`, as stacked bars."""
    panel = stacked(lines(title, description, series, width=width))
    return panel.draw_style(style.GraphDrawStyle.BARS).interval("1m").decimals(0)


def bars(title: str, description: str, legend: str, expression: str, width: int = 12) -> bargauge.Panel:
    """Shares of a limit as they are now, the fullest first."""
    panel = bargauge.Panel().with_target(_query(f"sort_desc({expression})").instant().legend_format(legend))
    _describe(panel, title, description, width, HEIGHT)
    panel.unit("percentunit").decimals(0).min(0).max(1).thresholds(_thresholds(FULLNESS))
    # Without a name of its own, a lone bar gets none.
    panel.display_name(legend.replace("{{", "${__field.labels.").replace("}}", "}"))
    panel.orientation(style.VizOrientation.HORIZONTAL).display_mode(style.BarGaugeDisplayMode.BASIC)
    return panel.reduce_options(common.ReduceDataOptions().calcs(["last"]))


def timeline(
    title: str, description: str, label: str, expression: str, states: Sequence[str], width: int = 12
) -> statetimeline.Panel:
    """A band for each value of a label. The expression is an index of `states`."""
    panel = statetimeline.Panel().with_target(_query(expression).range().legend_format("{{" + label + "}}"))
    _describe(panel, title, description, width, HEIGHT)
    panel.color_scheme(_colour(model.FieldColorModeId.FIXED).fixed_color(GREY))
    return panel.mappings(_states(states)).span_nulls(False)


def table(
    title: str, description: str, labels: Sequence[str], columns: Sequence[Column], width: int = 12
) -> tables.Panel:
    """A row for each set of labels, sorted by the first column. A column with no title only selects rows."""
    panel = tables.Panel().filterable(True)
    _describe(panel, title, description, width, HEIGHT)
    for index, column in enumerate(columns):
        expression = f"max by ({', '.join(labels)}) ({column.expression})"
        panel.with_target(_query(expression, index).instant().format(PromQueryFormat.TABLE))
        if column.title:
            panel.override_by_name(column.title, _column_style(column))
    if "verdict" in labels:
        verdicts = _names({verdict: verdict for verdict in queries.VERDICTS})
        panel.override_by_name("Verdict", _properties(verdicts, style.TableColorTextCellOptions()))
    if columns[0].title:
        panel.sort_by([common.TableSortByFieldState().display_name(columns[0].title).desc(True)])
    return panel.no_value(f"none or {UNKNOWN}").transformations(_join(labels, columns))


def _properties(mappings: list[model.ValueMapping], cells: style.TableCellOptions) -> list[model.DynamicConfigValue]:
    return [model.DynamicConfigValue("mappings", mappings), model.DynamicConfigValue("custom.cellOptions", cells)]


def _column_style(column: Column) -> list[model.DynamicConfigValue]:
    properties: dict[str, object] = {"unit": column.unit}
    if column.steps:
        properties["thresholds"] = _thresholds(column.steps).build()
        properties["custom.cellOptions"] = style.TableColorTextCellOptions()
    if column.unit == "percentunit":
        gauge = style.TableBarGaugeCellOptions(mode=style.BarGaugeDisplayMode.BASIC)
        properties |= {"min": 0, "max": 1, "decimals": 0, "custom.cellOptions": gauge}
    return [model.DynamicConfigValue(name, value) for name, value in properties.items()]


def _join(labels: Sequence[str], columns: Sequence[Column]) -> list[model.DataTransformerConfig]:
    # Grafana names a value after its query, unless there is only one.
    values = [f"Value #{letter}" for letter in ascii_uppercase[: len(columns)]] if len(columns) > 1 else ["Value"]
    titles = {label: label.capitalize() for label in labels}
    titles |= {value: column.title for value, column in zip(values, columns, strict=True)}
    layout = {
        "excludeByName": {name: True for name in ["Time", *titles] if not titles.get(name)},
        "indexByName": {name: index for index, name in enumerate(titles)},
        "renameByName": {name: title for name, title in titles.items() if title},
    }
    return [model.DataTransformerConfig("merge", options={}), model.DataTransformerConfig("organize", options=layout)]
