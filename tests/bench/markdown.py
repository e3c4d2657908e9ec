"""A report's JSON as Markdown. The same pieces are printed while the benchmarks run."""

import math

from support.daemon import Json

CHART = "roofline.svg"


def number(value: float) -> str:
    """To three figures, but no finer than a thousandth."""
    digits = 2 - math.floor(math.log10(abs(value))) if value else 0
    return f"{value:.{min(max(digits, 0), 3)}f}"


def cell(value: object) -> str:
    return "" if value is None else number(value) if isinstance(value, float) else str(value)


def preamble(report: Json) -> str:
    hardware = report["hardware"]
    facts = {
        "Command": f"`{report['command']}`",
        "Date": report["date"],
        "Host": "{processor}, {cores} cores, {memory_gib} GiB".format(**hardware),
        **{f"Back end `{name}`": device for name, device in report["backends"].items()},
        "Versions": ", ".join(f"{name} {version}" for name, version in report["versions"].items()),
    }
    return "\n".join(["# flatd benchmarks\n", *(f"- {k}: {v}" for k, v in facts.items())])


def heading(section: Json) -> str:
    return f"\n## {section['group']}" + (f" on {section['backend']}" if section["backend"] else "")


def table_head(table: Json) -> str:
    labels = table["columns"].values()
    above = [table["title"] and f"### {table['title']}", table["note"]]
    grid = f"| {' | '.join(labels)} |\n{'|---' * len(labels)}|"
    return "\n" + "\n\n".join([*filter(None, above), grid])


def table_row(table: Json, row: Json) -> str:
    """The reason for a row's lack of figures takes the first empty cell."""
    cells = [cell(row.get(key)) for key in table["columns"]]
    if "left_out" in row:
        cells[cells.index("")] = row["left_out"]
    return f"| {' | '.join(cells)} |"


def ending(section: Json) -> str:
    seconds = section["seconds"]
    return "\nThis group was cut off." if seconds is None else f"\nThis took {seconds:.0f} s."


def failure(record: Json) -> str:
    return f"\n## FAILED: {record['what']}\n\n```\n{record['traceback']}```"


def render(report: Json, has_chart: bool) -> str:
    lines = [preamble(report)]
    for section in report["sections"]:
        lines.append(heading(section))
        for table in section["tables"]:
            lines += [table_head(table), *(table_row(table, row) for row in table["rows"])]
        lines.append(ending(section))
    if has_chart:
        lines.append(f"\n![The kernels under the measured ceilings]({CHART})")
    return "\n".join([*lines, *map(failure, report["failures"])]) + "\n"
