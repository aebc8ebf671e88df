"""What the chart renders and refuses, and what a real API server makes of it."""

import json
import re
import shlex
import shutil
import tomllib

import pytest
from ruamel.yaml import YAML

from deploy.generate import derived_files, values_schema
from tests.deploy.charts import (
    CHART,
    LEAST,
    ORDERS,
    STREAM,
    Refused,
    helm,
    install,
    least_with,
    render,
    sidecar_example,
)
from tests.support.paths import CONTRACTS, ROOT
from tests.support.tools import need_program, run_tool
from validator.kafka.config import group_of
from validator.settings.loading import load_settings

pytestmark = pytest.mark.slow

PATTERN = {"pattern": r"shop\.(?P<name>.+)\.raw", "valid": "shop.{name}", "quarantine": "bad", "contract": "{name}"}
MANUAL = (ROOT / "docs/reference/chart.md").read_text()
CONSOLE_MANUAL = (ROOT / "docs/reference/console.md").read_text()
PASSWORD = "open-sesame"
FROM_A_SECRET = {"KAFKA_PASSWORD": {"secret": "kafka", "key": "password"}}


def scheduled(name, version, cron):
    schedule = f"schedule: {{cron: '{cron}'}}\n" if cron else ""
    return f"name: {name}\nversion: {version}\n{schedule}fields: [{{name: id, type: integer}}]\n"


EVERYTHING = least_with(
    settings={"kafka": {"sasl.password": "${KAFKA_PASSWORD}"}},
    contracts={"files": {"orders.yaml": scheduled("orders", 1, "0 5 * * *")}},
    image={"repository": "images.example.com:5000/validator", "digest": f"sha256:{'0' * 64}", "pullSecrets": ["pull"]},
    secretEnv=FROM_A_SECRET,
    env={"AWS_REGION": "eu-west-1"},
    mounts={"tls": {"secret": "tls"}, "tables": {"configMap": "tables"}},
    runAsUser=None,
    podLabels={"team": "platform"},
    podAnnotations={"example.com/note": "1"},
    nodeSelector={"pool": "streams"},
    tolerations=[{"key": "streams", "operator": "Exists"}],
    serviceAccount={"annotations": {"example.com/role": "gate"}},
    networkPolicy={"enabled": True, "metricsFrom": [{"podSelector": {}}], "egress": [{"ports": [{"port": 9092}]}]},
    **{
        option: {"enabled": True}
        for option in ("keda", "serviceMonitor", "prometheusRule", "grafanaDashboard", "grafanaAlerts", "audit")
    },
)


def settings_of(resources, folder, **environment):
    (text,) = (it["data"]["gate.yaml"] for it in resources["ConfigMap"] if "gate.yaml" in it["data"])
    (folder / "gate.yaml").write_text(text)
    return load_settings({"config": str(folder / "gate.yaml")}, [], environment)


def test_the_derived_files_are_current():
    stale = [path.name for path, text in derived_files().items() if path.read_text("utf-8") != text]
    assert not stale, "run: .venv/bin/python -m deploy.generate"


def test_the_chart_is_of_this_release_and_passes_lint():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    chart = YAML(typ="safe").load(CHART / "Chart.yaml")
    assert (chart["version"], chart["appVersion"]) == (version, version)
    helm("lint", "--strict", CHART, values=EVERYTHING)


def test_every_value_has_a_default_and_is_in_the_manual():
    keys = set(values_schema()["properties"]) - {"global", "enabled"}
    assert set(YAML(typ="safe").load(CHART / "values.yaml")) == keys
    assert [key for key in keys if not re.search(f"^{key}:", MANUAL, re.MULTILINE)] == []


def test_the_namespace_does_refuse_a_careless_pod(cluster, namespace):
    with pytest.raises(ConnectionError, match="violates PodSecurity"):
        cluster.create(namespace, "pods", "careless", spec={"containers": [{"name": "it", "image": "it"}]})


def test_the_manuals_installation_makes_pods_with_stable_names(cluster, namespace, tmp_path):
    section = MANUAL.split("## As its own workload")[1]
    (tmp_path / "values.yaml").write_text(re.search(r"```yaml\n(.*?)```", section, re.DOTALL)[1])
    command = re.search(r"^helm (.*?)\n```", section, re.DOTALL | re.MULTILINE)[1].replace("\\\n", "")
    shutil.copytree(CHART, tmp_path / "deploy" / "helm")
    shutil.copytree(CONTRACTS, tmp_path / "contracts")

    helm(*shlex.split(command), f"--kubeconfig={cluster.config}", f"--namespace={namespace}", cwd=tmp_path)

    assert [pod["metadata"]["name"] for pod in cluster.pods(namespace, 2)] == ["gate-validator-0", "gate-validator-1"]
    assert len(cluster.items(namespace, "poddisruptionbudgets", "policy/v1")) == 1


def test_every_option_installs(cluster, namespace):
    install(cluster, namespace, EVERYTHING)

    (cron_job,) = cluster.items(namespace, "cronjobs", "batch/v1")
    cluster.create(namespace, "jobs", "audit", "batch/v1", spec=cron_job["spec"]["jobTemplate"]["spec"])
    audit, gate = cluster.pods(namespace, 2)
    (service,) = cluster.items(namespace, "services")
    (policy,) = cluster.items(namespace, "networkpolicies", "networking.k8s.io/v1")
    (monitor,) = cluster.items(namespace, "servicemonitors", "monitoring.coreos.com/v1")
    (scaler,) = cluster.items(namespace, "scaledobjects", "keda.sh/v1alpha1")
    for selector in (service["spec"]["selector"], policy["spec"]["podSelector"]["matchLabels"]):
        assert [selector.items() <= pod["metadata"]["labels"].items() for pod in (audit, gate)] == [False, True]
    assert monitor["spec"]["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    assert scaler["spec"]["scaleTargetRef"]["name"] == gate["metadata"]["ownerReferences"][0]["name"]


def test_contracts_and_streams_change_in_place_and_a_setting_rolls_the_pods(cluster, namespace):
    def generation(values):
        install(cluster, namespace, values)
        return cluster.items(namespace, "statefulsets", "apps/v1")[0]["metadata"]["generation"]

    more = {"files": {"orders-1.yaml": ORDERS, "orders-2.yaml": ORDERS.replace("version: 1", "version: 2")}}
    streams = least_with(settings={"streams": [STREAM, PATTERN]})
    changes = [LEAST, least_with(contracts=more), streams, least_with(settings={"batch_time": "1s"})]
    assert list(map(generation, changes)) == [1, 1, 1, 2]


def test_the_console_installs_beside_the_gate_and_keeps_its_secret_from_it(cluster, namespace):
    own, chart = (YAML(typ="safe").load(it) for it in re.findall(r"```yaml\n(.*?)```", CONSOLE_MANUAL, re.DOTALL))
    policy = {"enabled": True, "egress": [{"ports": [{"port": 9092}]}]}
    assert "Deployment" not in render(least_with(settings=own, console=chart["console"] | {"enabled": False}))

    install(cluster, namespace, least_with(settings=own, replicas=1, networkPolicy=policy, **chart))

    gate, console = sorted(cluster.pods(namespace, 2), key=lambda pod: pod["metadata"]["name"])
    (ingress,) = cluster.items(namespace, "ingresses", "networking.k8s.io/v1")
    backend = ingress["spec"]["rules"][0]["http"]["paths"][0]["backend"]["service"]["name"]
    (service,) = (it for it in cluster.items(namespace, "services") if it["metadata"]["name"] == backend)
    for pod, is_console in ((gate, False), (console, True)):
        assert (service["spec"]["selector"].items() <= pod["metadata"]["labels"].items()) == is_console
        assert ("OIDC_SECRET" in json.dumps(pod["spec"])) == is_console
    assert len(cluster.items(namespace, "networkpolicies", "networking.k8s.io/v1")) == 2


def test_nothing_of_the_sidecar_can_hold_up_its_application(cluster, namespace, tmp_path):
    values = {"secretEnv": FROM_A_SECRET, "mounts": {"tls": {"secret": "tls"}}, "serviceMonitor": {"enabled": True}}
    install(cluster, namespace, {"validator": values}, sidecar_example(tmp_path))

    pod = cluster.pods(namespace, 2)[0]
    (sidecar,) = pod["spec"]["initContainers"]
    assert sidecar["restartPolicy"] == "Always"
    assert [key for key in sidecar if key.endswith("Probe")] == []
    sources = [it[kind] for it in pod["spec"]["volumes"] for kind in ("secret", "configMap") if kind in it]
    sources += [it["valueFrom"]["secretKeyRef"] for it in sidecar["env"] if it["name"] == "KAFKA_PASSWORD"]
    assert [it["optional"] for it in sources] == [True] * 4
    (service,) = cluster.items(namespace, "services")
    assert service["spec"]["selector"].items() <= pod["metadata"]["labels"].items()
    assert service["spec"]["ports"][0]["targetPort"] == sidecar["ports"][0]["containerPort"]
    assert cluster.items(namespace, "statefulsets", "apps/v1") == []
    assert cluster.items(namespace, "poddisruptionbudgets", "policy/v1") == []


BAD_VALUES = {
    "replicaCount": {"replicaCount": 3},
    "/replicas": {"replicas": -1},
    "/form": {"form": "daemon"},
    "image.repository is missing": {"image": {"repository": ""}},
    "/image/repository": {"image": {"repository": "validator:1.0"}},
    "bootstrap_servers is missing": {"settings": {"bootstrap_servers": ""}},
    "quarantin'": {"settings": {"streams": [{**STREAM, "quarantin": "x"}]}},
    "/settings/mode": {"settings": {"mode": "watch"}},
    "/settings/version": {"settings": {"version": 1.1}},
    "/settings/batch_records": {"settings": {"batch_records": 0}},
    "'instance'": {"settings": {"instance": "the-same-for-all"}},
    "has no source": {"settings": {"streams": []}},
    "needs valid and quarantine": {"settings": {"streams": [{"source": "orders"}]}},
    "exactly one of": {"contracts": {"configMap": "contracts", "topic": "contracts"}},
    "orders/1.yaml": {"contracts": {"files": {"orders/1.yaml": ORDERS}}},
    "Give it 135 or more": {"terminationGracePeriodSeconds": 60, "settings": {"transaction_timeout": "2m"}},
    "/runAsUser": {"runAsUser": 0},
    "/resources/limits": {"resources": {"limits": {"memory": None}}},
    "/mounts/tls": {"mounts": {"tls": {"secret": "a", "configMap": "b"}}},
    "${UNSET}, which nothing sets": {"settings": {"group": "${UNSET}"}},
    "VALIDATOR_VERSION is the chart's": {"env": {"VALIDATOR_VERSION": "0.1.0"}},
    "sasl.password in settings.kafka is a credential": {"settings": {"kafka": {"sasl.password": PASSWORD}}},
    "ssl.key.pem in settings.producer": {"settings": {"producer": {"ssl.key.pem": PASSWORD}}},
    "schema_registry_token in settings": {"settings": {"schema_registry_token": f"${{TOKEN:-{PASSWORD}}}"}},
    "slack_webhook in settings.notify": {"settings": {"notify": {"slack_webhook": f"https://example.com/{PASSWORD}"}}},
    "sasl.password in settings.consumer": {"settings": {"consumer": {"sasl.password": "${P}"}}, "env": {"P": PASSWORD}},
    "AWS_SECRET_ACCESS_KEY in env": {"env": {"AWS_SECRET_ACCESS_KEY": PASSWORD}},
    "holds a password": {"settings": {"tables": {"users": f"postgresql://audit:{PASSWORD}@db.example.com/shop"}}},
    "who may sign in to the console": {"console": {"enabled": True}},
    "token in settings.console is a credential": {"settings": {"console": {"token": PASSWORD}}},
    "needs the console's address": {
        "console": {"enabled": True},
        "settings": {"console": {"oidc_issuer": "https://a"}},
    },
    "keda would act on the application": {"form": "sidecar", "keda": {"enabled": True}},
    "networkPolicy would act on the application": {**EVERYTHING, "form": "sidecar", "keda": {"enabled": False}},
    "/keda/minReplicas": {"keda": {"minReplicas": 0}},
    "above keda.maxReplicas": {"keda": {"enabled": True, "minReplicas": 9}},
    "KEDA cannot expand": {"keda": {"enabled": True}, "settings": {"group": "${GROUP}"}, "env": {"GROUP": "g"}},
    "would cut the gate off": {"networkPolicy": {"enabled": True}},
    "has no groups": {"prometheusRule": {"enabled": True, "content": "alerts.yaml"}},
    "no contract in contracts.files has a schedule": {"audit": {"enabled": True}},
    "orders needs a schedule": {"audit": {"enabled": True, "contracts": {"orders": {}}}},
    "Give audit.contracts.users.source": {
        "audit": {"enabled": True, "contracts": {"users": {"schedule": "@daily"}}},
        "settings": {"contract": "orders"},
    },
}


@pytest.mark.parametrize("complaint", BAD_VALUES)
def test_bad_values_are_refused(complaint):
    with pytest.raises(Refused) as refusal:
        render(least_with(**BAD_VALUES[complaint]))
    assert complaint in str(refusal.value)
    assert PASSWORD not in str(refusal.value)


def test_every_setting_reaches_the_gate_as_written(tmp_path):
    stream = {**STREAM, "version": "1.10", "uniqueness_limit": 30_000_000, "breaker_rate": 0.25, "batch_time": None}
    kafka = {"sasl.password": "${KAFKA_PASSWORD}", "message.max.bytes": 20_000_000, "client.rack": "010"}
    values = least_with(settings={"streams": [stream], "kafka": kafka, "batch_time": "5s"}, secretEnv=FROM_A_SECRET)

    settings = settings_of(render(values), tmp_path, KAFKA_PASSWORD=PASSWORD)

    (it,) = settings.streams
    assert (str(it.version), it.uniqueness_limit, it.breaker_rate) == ("1.10.0", 30_000_000, 0.25)
    assert it.batch_time is None
    assert settings.kafka == {"sasl.password": PASSWORD, "message.max.bytes": "20000000", "client.rack": "010"}


def test_keda_and_the_grace_follow_the_streams_that_the_gate_runs(tmp_path):
    streams = [
        STREAM,
        {"source": "a", "name": "named", "mode": "observe", "transaction_timeout": "90000ms"},
        {"source": "b", "group": "own", "valid": "c", "quarantine": "d"},
    ]
    resources = render(least_with(settings={"streams": streams, "transaction_timeout": "1m"}, keda={"enabled": True}))

    triggers = [trigger["metadata"] for trigger in resources["ScaledObject"][0]["spec"]["triggers"]]
    running = settings_of(resources, tmp_path).streams
    assert [(it["topic"], it["consumerGroup"]) for it in triggers] == [(it.source, group_of(it)) for it in running]
    workload = resources["StatefulSet"][0]["spec"]
    assert "replicas" not in workload
    assert workload["template"]["spec"]["terminationGracePeriodSeconds"] == 105


@pytest.mark.parametrize("pattern", [PATTERN["pattern"], r"(?i)db\d{1,2}[._-](?P<name>\w+)$", "(?P<name>.*)"])
def test_a_pattern_reaches_the_gate_keda_and_the_audits(tmp_path, pattern):
    audit = {"enabled": True, "contracts": {"orders": {"schedule": "@daily"}}}
    values = least_with(settings={"streams": [PATTERN | {"pattern": pattern}]}, keda={"enabled": True}, audit=audit)

    resources = render(values)

    [entry] = settings_of(resources, tmp_path).patterns
    [trigger] = resources["ScaledObject"][0]["spec"]["triggers"]
    assert (entry.pattern, entry.contract, entry.valid) == (pattern, "{name}", "shop.{name}")
    assert (trigger["metadata"]["consumerGroup"], "topic" in trigger["metadata"]) == (entry.group, False)
    job = resources["CronJob"][0]["spec"]["jobTemplate"]["spec"]["template"]["spec"]
    assert job["containers"][0]["args"][-1] == "kafka:shop.orders"


def test_a_gate_that_never_reloads_is_restarted_for_a_new_stream():
    def pod(streams):
        values = least_with(settings={"streams": streams, "reload_interval": "0s"})
        return render(values)["StatefulSet"][0]["spec"]["template"]

    assert pod([STREAM]) != pod([STREAM, PATTERN])


def test_each_audit_has_the_schedule_of_its_newest_version():
    long = "Payments_" + "x" * 60
    contracts = [("orders", "1.10", "0 5 * * *"), ("orders", "1.9", "@hourly"), (long, 1, "@daily")]
    contracts += [("clicks", 1, "@daily"), ("clicks", 2, "")]
    files = {f"{number}.yaml": scheduled(*contract) for number, contract in enumerate(contracts)}
    files |= {"policy.yaml": "require: [owner]\n", "report.sql": "select 1"}
    streams = [{**STREAM, "contract": "orders"}, {"source": "mixed", "mode": "observe", "types": {"paid": long}}]
    audit = {"enabled": True, "contracts": {"orders": {"since": "2d"}}}

    jobs = render(least_with(contracts={"files": files}, settings={"streams": streams}, audit=audit))["CronJob"]

    def arguments(job):
        return " ".join(job["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"][0]["args"])

    assert {arguments(job): job["spec"]["schedule"] for job in jobs} == {
        "audit --notify --since 2d -- orders kafka:orders": "0 5 * * *",
        f"audit --notify -- {long} kafka:mixed": "@daily",
    }
    assert all(re.fullmatch("[a-z0-9-]{1,52}", job["metadata"]["name"]) for job in jobs)


def test_the_manuals_audit_renders():
    values = YAML(typ="safe").load(re.search(r"## Audits.*?```yaml\n(.*?)```", MANUAL, re.DOTALL)[1])
    assert [job["metadata"]["name"] for job in render(least_with(**values))["CronJob"]] == [
        "gate-validator-audit-orders"
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_contracts_file_arrives_unchanged_or_is_refused(encoding, tmp_path):
    text = (ORDERS + "# Größe <b> {{ .Values }} \\n\n").replace("\n", "\r\n")
    (tmp_path / "orders.yaml").write_bytes(text.encode(encoding))
    option = rf"--set-file=contracts.files.orders-1\.yaml={tmp_path / 'orders.yaml'}"
    if encoding.startswith("utf-8"):
        assert {"orders-1.yaml": text} in [it["data"] for it in render(LEAST, option)["ConfigMap"]]
    else:
        with pytest.raises(Refused, match="is not UTF-8"):
            render(LEAST, option)


def test_the_monitoring_resources_hold_the_defaults(tmp_path):
    resources = render(EVERYTHING)

    (tmp_path / "rules.yaml").write_text(json.dumps(resources["PrometheusRule"][0]["spec"]))
    run_tool(need_program("promtool", "install Prometheus"), "check", "rules", tmp_path / "rules.yaml")
    files = {name: text for it in resources["ConfigMap"] for name, text in it["data"].items()}
    for name in ("dashboard.json", "alerts.yaml"):
        assert files[f"gate-validator-{name}"].strip() == (CHART / "files" / f"grafana-{name}").read_text().strip()


@pytest.mark.parametrize(("url", "linked"), [("https://wiki.example.com/alerts", True), ("docs/alerts.md", False)])
def test_the_default_alerts_link_only_to_an_absolute_url(url, linked):
    resources = render(EVERYTHING | {"runbookUrl": url})

    files = {name: text for it in resources["ConfigMap"] for name, text in it["data"].items()}
    for document in (
        resources["PrometheusRule"][0]["spec"],
        YAML(typ="safe").load(files["gate-validator-alerts.yaml"]),
    ):
        for rule in (rule for group in document["groups"] for rule in group["rules"]):
            link = f"{url}#{(rule.get('alert') or rule['title']).lower()}"
            assert rule["annotations"].get("runbook_url") == (link if linked else None)
            assert rule["annotations"]["description"]
