"""Two hours of metrics from two replicas that validate orders.yaml, and the alerts that must be firing at the end."""

from dataclasses import dataclass, field
from itertools import accumulate

END = 120


def gauge(value, then=None, at=END - 20):
    """A sample for each minute."""
    return [value if then is None or minute < at else then for minute in range(END + 1)]


def counter(rate, then=None, at=END - 20):
    """It rises by `rate` a minute, and by `then` in each minute after `at`."""
    return list(accumulate(gauge(rate, then, at)[:-1], initial=0))


def clock(behind, stops=END):
    return [60 * min(minute, stops) - behind for minute in range(END + 1)]


def of_stream(metric, more=""):
    return f'validator_{metric}{{stream="raw"{more}}}'


def records(outcome, contract="orders", version="1.0.0"):
    return of_stream("records_total", f',contract="{contract}",version="{version}",outcome="{outcome}"')


def quality(measure, check, more=""):
    return of_stream(f"quality_{measure}", f',contract="orders",check="{check}"{more}')


def state(name):
    return of_stream("stream_state", f',state="{name}"')


def totals(before, after=None):
    """For 100 values a minute: the sum of the positive ones, that of the negative ones, and that of the squares."""
    signs = (quality("sum_total", "totals", f',sign="{sign}"') for sign in ("positive", "negative"))
    names = (*signs, quality("squares_total", "totals"))
    return {name: counter(*rates, END - 10) for name, *rates in zip(names, before, after or before, strict=True)}


INFO = 'validator_contract_info{contract="orders",version="1.0.0",owner="checkout"}'
VALID, QUARANTINED = records("valid"), records("quarantined")
WARNINGS = of_stream("violations_total", ',contract="orders",version="1.0.0",severity="warning"')
NEWEST = quality("newest_timestamp_seconds", "fresh")
PAID = quality("values_total", "statuses", ',value="paid"')
LAG = of_stream("consumer_lag", ',partition="0"')
EXPIRY = of_stream("quarantine_expiry_timestamp_seconds")

# Of each replica. Some of everything is wrong, but within its limit. Totals have a mean of 10 and a deviation of 2.
HEALTHY = {
    INFO: gauge(1),
    of_stream("quarantine_budget", ',contract="orders"'): gauge(0.05),
    VALID: counter(96),
    QUARANTINED: counter(4),
    records("observed"): counter(0),
    WARNINGS: counter(0.5),
    NEWEST: clock(behind=840),
    **{quality("checked_total", check): counter(100) for check in ("emails", "ids", "customers", "totals", "statuses")},
    quality("failed_total", "emails"): counter(0.5),
    quality("failed_total", "ids"): counter(0.5),
    quality("failed_total", "customers"): counter(0),
    quality("checked_total", "aside"): counter(100),
    quality("failed_total", "aside"): counter(100),
    quality("not_run", "customers"): gauge(0),
    **totals((1000, 0, 10_400)),
    PAID: counter(60),
    LAG: gauge(900),
    state("running"): gauge(1),
    **{state(name): gauge(0) for name in ("starting", "paused", "recovering", "failed")},
    of_stream("stream_stuck"): gauge(0),
    of_stream("reload_failed"): gauge(0),
    of_stream("omitted_records_total"): counter(0),
    EXPIRY: gauge(3 * 86_400),
}
COUNTERS = [name for name in HEALTHY if "_total{" in name]


def stopping(at):
    return {name: HEALTHY[name][:at] + [HEALTHY[name][at]] * (END + 1 - at) for name in COUNTERS} | {
        NEWEST: clock(0, stops=at),
        LAG: gauge(1),
    }


def restarted(metrics, at=END - 3):
    """Every counter starts again from zero."""
    return metrics | {
        name: samples[:at] + [sample - samples[at - 1] for sample in samples[at:]]
        for name, samples in metrics.items()
        if "_total{" in name
    }


def only(start, stop=END + 1, metrics=HEALTHY):
    return {name: ["_"] * start + samples[start:stop] + ["stale"] for name, samples in metrics.items()}


@dataclass
class Scenario:
    changes: dict
    # By "ALERT" or "ALERT CHECK", less "Validator": what its summary says, or None where another scenario has that.
    fires: dict = field(default_factory=dict)
    # Where the second replica differs from the first.
    second: dict = field(default_factory=dict)


_QUIET = {"Freshness fresh": None, "RowCountLow volume": None, "RowCountChange steady": None}
_BAD = {VALID: counter(96, 80), QUARANTINED: counter(4, 20)}
_OVER_BUDGET = "raw: in 10m, 20% of the records failed. The budget is 5%."
_STUCK = {"GateStuck": "raw: a replica has been out of action for 5m. Its /healthz gives its state."}

SCENARIOS = {
    "all is well": Scenario({}),
    "one replica restarts": Scenario({}, second=restarted(HEALTHY)),
    "both replicas restart": Scenario(restarted(HEALTHY)),
    "the stream has just started": Scenario(only(END - 6, metrics=HEALTHY | stopping(0) | {NEWEST: []})),
    "the stream is younger than its baselines": Scenario(
        only(END - 25, metrics=HEALTHY | totals((100, 0, 101), (900, 0, 8101)))
    ),
    "no record has ever come": Scenario(
        stopping(0) | {NEWEST: ["_"]},
        {
            "StreamSilent": "raw: no record has arrived for 1h.",
            "Freshness fresh": "raw: the newest 'at' is at least 15m 0s old. The limit is 15m.",
            "RowCountLow volume": "raw: in 10m, about 0 events passed. The least is 100.",
        },
    ),
    "the traffic stops": Scenario(stopping(END - 20), _QUIET),
    "the traffic stops and the gate restarts": Scenario(
        restarted(HEALTHY | stopping(END - 20)) | only(0, END - 18, {NEWEST: clock(0, stops=END - 20)}), _QUIET
    ),
    "many records fail": Scenario(_BAD, {"QuarantineRate budget": _OVER_BUDGET}),
    "many records fail across a restart": Scenario(restarted(HEALTHY | _BAD), {"QuarantineRate budget": _OVER_BUDGET}),
    "many records would fail": Scenario(
        {VALID: counter(80), QUARANTINED: counter(0), records("observed"): counter(20)},
        {"QuarantineRate budget": _OVER_BUDGET},
    ),
    "one replica is over the budget, but not the stream": Scenario(
        {QUARANTINED: counter(0)}, second={QUARANTINED: counter(8)}
    ),
    "a burst has passed": Scenario({QUARANTINED: counter(50, 4)}),
    "another contract fails": Scenario({records("quarantined", "refunds").replace("raw", "other"): counter(50)}),
    "records are of no type": Scenario(
        {records("quarantined", "unknown", "unknown"): counter(25)},
        {"UnknownContract": "raw: in 5m, 20% of the records were of none of the stream's types."},
    ),
    "warnings are common": Scenario(
        {WARNINGS: counter(7)},
        {"WarningRate": "raw: in 1h, there were 7 violations of severity warning for each 100 records."},
    ),
    "events come late": Scenario(
        {NEWEST: clock(behind=1200)},
        {"Freshness fresh": "raw: the newest 'at' is at least 20m 0s old. The limit is 15m."},
    ),
    "one replica has no new events": Scenario({}, second={NEWEST: clock(0, stops=10)}),
    "too many events": Scenario(
        {VALID: counter(300)}, {"RowCountHigh volume": "raw: in 10m, about 6000 events passed. The most is 5000."}
    ),
    "far fewer events than usual": Scenario(
        {VALID: counter(200, 80, END - 10)},
        {
            "RowCountChange steady": "raw: in 10m, the number of events was 60% off that of the 30m before. "
            "The tolerance is 50%."
        },
    ),
    "far more events than usual": Scenario({VALID: counter(96, 160, END - 10)}, {"RowCountChange steady": None}),
    "a few more events than usual": Scenario({VALID: counter(96, 140, END - 10)}),
    "values are missing": Scenario(
        {quality("failed_total", "emails"): counter(2)},
        {"Completeness emails": "raw: in 10m, 2% of the values of 'email' were missing. The limit is 1%."},
    ),
    "values repeat": Scenario(
        {quality("failed_total", "ids"): counter(2)},
        {"Uniqueness ids": "raw: in 10m, 2% of the values of 'id' were repeats. The limit is 1%."},
    ),
    "values refer to nothing": Scenario(
        {quality("failed_total", "customers"): counter(1)},
        {
            "ReferentialIntegrity customers": "raw: in 10m, 1% of the values of 'customer' were not in "
            "'customers.id'. The limit is 0%."
        },
    ),
    "a table is missing": Scenario(
        {},
        {"CheckNotRun customers": "raw: check 'customers' is not run: the gate cannot read 'customers.id'."},
        second={quality("not_run", "customers"): gauge(1)},
    ),
    "the mean rises": Scenario(
        totals((1000, 0, 10_400), (1800, 0, 32_800)),
        {
            "MeanShift totals": "raw: in 10m, the mean of 'total' was 4.0 deviations from that of the 30m before. "
            "The limit is 3."
        },
    ),
    "the mean turns negative": Scenario(totals((1000, 0, 10_400), (0, 1000, 10_400)), {"MeanShift totals": None}),
    "the mean rises a little": Scenario(totals((1000, 0, 10_400), (1500, 0, 22_900))),
    "a constant stays": Scenario(totals((10.1, 0, 1.0201))),
    "a constant changes": Scenario(totals((10.1, 0, 1.0201), (10.2, 0, 1.0404)), {"MeanShift totals": None}),
    "a value is too rare": Scenario(
        {PAID: counter(0)},
        {"Share statuses": "raw: in 10m, 0% of the values of 'status' were 'paid'. The range is 40% to 80%."},
    ),
    "a value is too common": Scenario({PAID: counter(90)}, {"Share statuses": None}),
    "the gate falls behind": Scenario(
        {LAG: gauge(0, 5000)}, {"Lag": "raw: the gate is 5000 offsets behind, which is more than it handles in 5m."}
    ),
    "the gate has only just fallen behind": Scenario({LAG: gauge(0, 5000, END - 5)}),
    "the gate pauses, and the producer goes on": Scenario(
        stopping(10) | {LAG: gauge(5000), state("paused"): gauge(1)},
        {
            "GatePaused": "raw: records have been held back for 5m. The gate's log gives the reason.",
            **dict.fromkeys(("Lag", "Freshness fresh", "RowCountLow volume")),
        },
    ),
    "the gate has only just paused": Scenario({state("paused"): gauge(0, 1, END - 2)}),
    "a loop stands still": Scenario({}, _STUCK, second={of_stream("stream_stuck"): gauge(0, 1)}),
    **{
        f"a replica stays {name}": Scenario({}, _STUCK, second={state(name): gauge(0, 1)})
        for name in ("starting", "recovering", "failed")
    },
    "one replica is gone": Scenario({VALID: counter(200)}, second=only(0, 30)),
    "every replica is gone": Scenario(
        only(0, END - 7),
        {"GateAbsent": "orders: no gate has reported on this contract for 5m."}
        | {"Freshness fresh": None, "RowCountChange steady": None},
    ),
    "a reload fails": Scenario(
        {},
        {"ReloadFailed": "raw: the contracts cannot be reloaded, so the last good ones stay in use."},
        second={of_stream("reload_failed"): gauge(0, 1)},
    ),
    "parts are omitted": Scenario(
        {of_stream("omitted_records_total"): gauge(0, 1)},
        {"PartsOmitted": "raw: in 1h, about 2 records were quarantined without their key, value or headers."},
    ),
    "parts were omitted long ago": Scenario({of_stream("omitted_records_total"): [5] * (END - 3) + [0] * 4}),
    "a record has been held for long": Scenario(
        {},
        {"RecordsHeld": "raw: a valid record has waited 16m 0s behind a quarantined record of its key."},
        second={of_stream("oldest_held_timestamp_seconds"): clock(behind=960)},
    ),
    "records are held briefly, and are no failures": Scenario(
        {of_stream("oldest_held_timestamp_seconds"): clock(behind=840), records("held"): counter(50)}
    ),
    "an open record is about to expire": Scenario(
        {},
        {"QuarantineExpiring": "raw: retention may remove an open quarantined record in 3h 0m 0s."},
        second={EXPIRY: gauge(5 * 3600)},
    ),
    "an open record is overdue": Scenario(
        {EXPIRY: gauge(60)}, {"QuarantineExpiring": "raw: retention may remove an open quarantined record in 0s."}
    ),
}
