"""The report of `validator validate`."""

from validator.commands.report import (
    SEVERITY_STYLES,
    Annotation,
    JUnitCase,
    Outcome,
    Paragraph,
    Report,
    Span,
    Styled,
    code_span,
    markdown_list,
    markdown_table,
)
from validator.errors import Place, counted
from validator.validate.results import Cause, FileResult
from validator.verdict import Code, Severity, subject_of


def describe(result: FileResult, valid_path: str | None, quarantine_path: str | None) -> Report:
    contract, causes, unit = result.contract, result.causes, result.unit
    title = f"{result.file} against {contract.name}, version {contract.version}"
    unenforced = [f"Not enforced: {sentence}" for sentence in contract.unenforced]
    report = Report(title, _totals(result), _data(result), notes=unenforced)
    report.text += [Styled(title, "bold"), ""]
    report.annotations += (Annotation(Severity.WARNING, None, "Not enforced", it) for it in contract.unenforced)
    if all(cause.severity is not Severity.ERROR for cause in causes):
        report.cases.append(JUnitCase(contract.name, "every record is valid"))

    rows = []
    count_width = max((len(f"{cause.records:,}") for cause in causes), default=0) + 2
    for cause in causes:
        is_error = cause.severity is Severity.ERROR
        code = cause.code if is_error else f"{cause.code} ({cause.severity})"
        subject, positions = _subject(cause), _positions(cause)
        heading: list[Span] = [
            f"{cause.records:>{count_width},}  ",
            Styled(code, SEVERITY_STYLES[cause.severity]),
            Styled(f"  {subject}" if subject else "", "bold"),
            Styled(f"  {unit}{'s' if cause.records > 1 else ''} {positions}", "dim"),
        ]
        report.text += [heading, Paragraph(cause.message, count_width + 2)]
        rows.append((f"{cause.records:,}", f"`{code}`", code_span(subject), code_span(cause.message), positions))
        label = f"{code} {subject}".rstrip(" ")
        detail = f"{cause.message} ({counted(cause.records, 'record')}; first {unit}s: {positions})"
        outcome = Outcome.FAILED if is_error else Outcome.PASSED
        report.cases.append(JUnitCase(contract.name, label, outcome, cause.code, cause.message, [detail]))
        place = Place(result.file, int(cause.positions[0]) if unit == "line" else None)
        report.annotations.append(Annotation(cause.severity, place, label, detail))

    report.markdown += [f"### {code_span(title)}", report.summary]
    if causes:
        headings = ("Records", "Code", "Where", "Message", f"First {unit}s")
        report.markdown.append(markdown_table(headings, rows, numeric=["Records"]))
        report.text.append("")
    if unenforced:
        report.markdown.append(markdown_list(map(code_span, unenforced)))
        report.text += (Styled(note, "yellow") for note in unenforced)
    report.text.append(Styled(report.summary, "bold red" if result.quarantined else "bold green"))
    for path, kind in ((valid_path, "valid"), (quarantine_path, "quarantined")):
        if path not in (None, "-"):
            report.text.append(f"The {kind} records are in {path}")
    if result.is_cut_short:
        report.text.append(Styled("The topic was read only up to a transaction that is still open.", "yellow"))
    if result.quarantined and quarantine_path is None and unit != "offset":
        report.text.append(Styled("Add --quarantine PATH to keep each of them with all its reasons.", "dim"))
    return report


def _data(result: FileResult) -> dict[str, object]:
    return {
        "total": result.total,
        "valid": result.valid,
        "quarantined": result.quarantined,
        "warned": result.warned,
        "contract": result.contract.name,
        "version": str(result.contract.number),
        "file": result.file,
        "unit": result.unit,
        "causes": [
            {
                "code": cause.code,
                "field": cause.field,
                "rule": cause.rule,
                "severity": cause.severity,
                "message": cause.message,
                "records": cause.records,
                "first": cause.positions,
            }
            for cause in result.causes
        ],
        "unenforced": result.contract.unenforced,
    }


def _totals(result: FileResult) -> str:
    if not result.total:
        return f"0 records: the {'topic' if result.unit == 'offset' else 'file'} holds no events."
    warned = f" ({result.warned:,} with warnings)" if result.warned else ""
    share = result.quarantined / result.total
    rate = f" ({share:.1%})" if 0.001 <= share <= 0.999 else ""
    return (
        f"{counted(result.total, 'record')}: {result.valid:,} valid{warned}, {result.quarantined:,} quarantined{rate}."
    )


def _subject(cause: Cause) -> str:
    if cause.code is Code.UNKNOWN_FIELD:
        return f"in {cause.field or 'the event'}"
    return subject_of(cause.code, cause.field, cause.rule)


def _positions(cause: Cause) -> str:
    return ", ".join(map(str, cause.positions)) + (", ..." if cause.records > len(cause.positions) else "")
