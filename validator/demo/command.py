"""`validator demo`: the command and its report."""

import shlex
from pathlib import Path
from typing import Annotated

import typer
from rich import box
from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from validator.commands.report import Styled, print_text
from validator.commands.terminal import console
from validator.console import DEFAULT_PORT
from validator.demo.live import ROLLBACK_SECONDS, run_live_demo
from validator.demo.story import REPAIR, DemoReport, run_demo
from validator.quarantine import cause_text

_MAX_WIDTH = 120
_BAR_WIDTH = 25


def demo(
    with_console: Annotated[
        bool, typer.Option("--console", help="Serve the web console, with live traffic and an incident to solve.")
    ] = False,
    port: Annotated[
        int, typer.Option("--port", min=0, max=65535, metavar="PORT", help="The console's port. 0 takes a free one.")
    ] = DEFAULT_PORT,
) -> None:
    """See the gate at work on an embedded broker. Nothing else is needed."""
    if with_console:
        run_live_demo(port, _invite)
        return
    with console(stderr=True).status("Sending orders through the gate"):
        report = run_demo()
    _show(report, console())


def _invite(link: str) -> None:
    out = console()
    out.print(f"\nThe console is at {link}\n", style="bold", soft_wrap=True)
    out.print(
        "Twenty minutes ago a release began to send orders that break their contract, and it is rolled back in "
        f"{ROLLBACK_SECONDS} seconds. Find it, repair and replay its orders, and then empty the quarantine."
    )
    out.print("\nThis runs on an embedded mock broker, and nothing is kept. Ctrl-C ends it.", style="dim")


def _show(report: DemoReport, out: Console) -> None:
    out.width = min(out.width, _MAX_WIDTH)
    contract = report.contract
    title = f"{report.sent:,} orders from {report.stream.source}, checked against contract {contract.name}"
    sections = {
        f"{title} {contract.number}": _outcomes(report),
        "Why they were quarantined": _reasons(report),
    }
    for heading, body in sections.items():
        out.print(f"\n{heading}", style="bold")
        out.print(Padding(body, (0, 0, 0, 2), expand=False))
    _show_incident(report, out)
    out.print("\nTry next", style="bold")
    for purpose, command in _next_steps(report):
        out.print(f"  # {purpose}", style="dim")
        # The command is never wrapped, so that it can be copied.
        out.print(f"  {command}", style="cyan", soft_wrap=True)
    out.print("\nThis ran on an embedded mock broker, at least once. On real Kafka the gate", style="dim")
    out.print("and a replay each commit all that they write in one transaction: exactly once.", style="dim")


def _outcomes(report: DemoReport) -> RenderableType:
    table = Table.grid(padding=(0, 2))
    for justify in ("left", "right", "right", "left", "left"):
        table.add_column(justify=justify)
    for outcome, count, topic, colour in (
        ("valid", report.valid, report.stream.valid, "green"),
        ("quarantined", report.quarantined, report.stream.quarantine, "red"),
    ):
        bar = ProgressBar(report.sent, count, _BAR_WIDTH, complete_style=colour)
        table.add_row(Text(outcome, colour), f"{count:,}", f"{count / report.sent:.1%}", bar, f"in {topic}")
    return Group(table, Text(f"Read back from those topics: {report.unchanged:,} found, byte for byte.", "dim"))


def _reasons(report: DemoReport) -> RenderableType:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True, header_style="dim")
    table.add_column("Count", justify="right", no_wrap=True)
    table.add_column("Code", style="red", no_wrap=True)
    table.add_column("Field or rule", style="cyan", no_wrap=True)
    table.add_column("Reason", overflow="fold")
    for each in report.summary.causes:
        subject = each.cause.rule or each.cause.field or "(whole record)"
        table.add_row(f"{each.group.timeline.count:,}", each.cause.code, subject, each.group.message)
    return table


def _show_incident(report: DemoReport, out: Console) -> None:
    worst = report.summary.causes[0]
    ((release, _),) = worst.group.producers.most_common(1)
    out.print(f"\nThe summary traces the largest cause to a release, {release}", style="bold")
    print_text([Styled("$ validator quarantine summary", "cyan"), *cause_text(worst, report.summary)])
    out.print("\nA repair replays those records, and a second run finds none left", style="bold")
    command = f"$ validator quarantine replay --code {worst.cause.code} --field {worst.cause.field} --set '{REPAIR}'"
    for replay in report.replays:
        print_text([Styled(command, "cyan"), *replay.text()])
    print_text([Styled(f"Read back from {report.stream.valid}: {report.valid_after_replay:,} records now.", "dim")])


def _next_steps(report: DemoReport) -> list[tuple[str, str]]:
    path = Path(report.contract.place.file)
    contract = shlex.quote(str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path))
    return [
        ("Check an event of your own", f"""echo '{{"total": -1}}' | validator validate {contract} -"""),
        (
            "Count what would fail on a live topic, without writing a record",
            "validator run --mode observe --metrics-port 9464 \\\n"
            "    --bootstrap-servers HOST:PORT --source TOPIC --contracts PATH",
        ),
    ]
