"""What a running gate is given as its contracts change on disk."""

import os
import sys
from contextlib import ExitStack

import pytest

from tests.support.gates import COUNTS, write_contracts
from validator.errors import ContractError
from validator.run.reload import Reloader
from validator.settings.model import Settings, StreamSettings

POLICY = "rulesets:\n  - name: base\n    rules: [has-owner]\n"
OWNERLESS = COUNTS.replace("owner: metrics-team\n", "")


@pytest.fixture(autouse=True)
def _no_quiet_period(monkeypatch):
    monkeypatch.setattr("validator.registry.finished_files.QUIET_SECONDS", 0)
    monkeypatch.setattr("validator.registry.finished_files.UNENDED_LINE_SECONDS", 0)


@pytest.fixture
def watch():
    with ExitStack() as stack:

        def start(folder, **stream):
            streams = (StreamSettings(source="s", **stream),)
            reloader = Reloader(Settings(bootstrap_servers="unused:1", contracts=str(folder), streams=streams), stack)
            reloader.add(streams)
            return reloader

        yield start


def polled(reloader):
    reloader.poll()
    snapshot = reloader.snapshot("s")
    return [contract.version for contract in snapshot.validator.contracts], snapshot.failure


def test_a_broken_file_keeps_the_last_good_set_until_it_is_fixed(tmp_path, watch):
    reloader = watch(write_contracts(tmp_path))

    write_contracts(tmp_path, COUNTS, "feilds: []")
    for _ in range(2):
        versions, failure = polled(reloader)
        assert (versions, "2.yaml:3" in failure) == (["1"], True)
    write_contracts(tmp_path, COUNTS, COUNTS)
    assert polled(reloader) == (["1", "2"], "")


def test_a_set_that_the_stream_cannot_use_is_a_failure_too(tmp_path, watch):
    reloader = watch(write_contracts(tmp_path, COUNTS, COUNTS), version="1")

    (tmp_path / "1.yaml").unlink()
    for _ in range(2):
        versions, failure = polled(reloader)
        assert (versions, "no version 1.0.0" in failure) == (["1", "2"], True)


def test_a_config_maps_swap_of_links_is_seen(tmp_path, watch):
    write_contracts(tmp_path / "..2026_a")
    write_contracts(tmp_path / "..2026_b", COUNTS, COUNTS)
    (tmp_path / "..data").symlink_to("..2026_a")
    (tmp_path / "1.yaml").symlink_to("..data/1.yaml")
    reloader = watch(tmp_path)

    (tmp_path / "..data_tmp").symlink_to("..2026_b")
    (tmp_path / "..data_tmp").replace(tmp_path / "..data")
    (tmp_path / "2.yaml").symlink_to("..data/2.yaml")

    assert polled(reloader) == (["1", "2"], "")


@pytest.mark.parametrize(
    "edited",
    [
        COUNTS.rpartition("  - {name: note")[0],
        COUNTS.replace("minimum: 0", "minimum: 1"),
        f"{COUNTS}additional_fields: reject\n",
    ],
    ids=["cut short", "changed", "extended"],
)
def test_changed_content_under_an_unchanged_version_is_a_failed_reload(tmp_path, watch, edited):
    reloader = watch(write_contracts(tmp_path))
    before = reloader.snapshot("s").validator

    write_contracts(tmp_path, edited)
    assert "version 1 of 'counts' has changed" in polled(reloader)[1]
    assert reloader.snapshot("s").validator is before
    write_contracts(tmp_path, f"{COUNTS}consumers: [{{name: billing}}]\n")
    assert polled(reloader) == (["1"], "")


def test_a_deleted_version_cannot_come_back_changed(tmp_path, watch):
    reloader = watch(write_contracts(tmp_path, COUNTS, COUNTS))
    (tmp_path / "2.yaml").unlink()
    assert polled(reloader) == (["1"], "")

    write_contracts(tmp_path, COUNTS, OWNERLESS)

    assert "version 2 of 'counts' has changed" in polled(reloader)[1]


@pytest.mark.parametrize(
    ("first", "wait"),
    [(COUNTS, "QUIET_SECONDS"), (COUNTS.rstrip(), "UNENDED_LINE_SECONDS")],
    ids=["just written", "ends within a line"],
)
def test_a_new_version_waits_until_its_file_is_quiet(tmp_path, watch, monkeypatch, first, wait):
    reloader = watch(write_contracts(tmp_path))

    with monkeypatch.context() as patch:
        patch.setattr(f"validator.registry.finished_files.{wait}", 1000)
        (tmp_path / "2.yaml").write_text(f"name: counts\nversion: 2\n{first}")
        assert polled(reloader) == (["1"], "")
        patch.setattr("validator.registry.stored_contracts._MAX_WAIT_SECONDS", 0)
        assert "2.yaml: the file is still being written" in polled(reloader)[1]
    assert polled(reloader) == (["1", "2"], "")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells who is writing a file")
def test_a_new_version_waits_until_its_writer_closes_it(tmp_path, watch):
    reloader = watch(write_contracts(tmp_path))

    with (tmp_path / "2.yaml").open("w") as file:
        print(f"name: counts\nversion: 2\n{COUNTS}", file=file, flush=True)
        assert polled(reloader) == (["1"], "")
    assert polled(reloader) == (["1", "2"], "")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells who is writing a file")
def test_a_gate_that_starts_during_a_write_waits_for_the_whole_file(tmp_path, watch, monkeypatch):
    def finish_the_file(_seconds):
        with file:
            file.write("grain: one count\n")

    file = (write_contracts(tmp_path) / "1.yaml").open("a")
    monkeypatch.setattr("validator.registry.stored_contracts.time.sleep", finish_the_file)

    assert watch(tmp_path).snapshot("s").validator.contracts[0].grain == "one count"


def test_the_rest_of_a_new_version_is_taken_if_its_writer_stalled_unnoticed(tmp_path, watch):
    reloader = watch(write_contracts(tmp_path))
    write_contracts(tmp_path, COUNTS, COUNTS)
    reloader.poll()

    write_contracts(tmp_path, COUNTS, f"{COUNTS}grain: one count\n")
    assert (polled(reloader), reloader.snapshot("s").validator.contracts[1].grain) == ((["1", "2"], ""), "one count")
    write_contracts(tmp_path, COUNTS, COUNTS)
    assert "has changed" in polled(reloader)[1]


def test_a_version_whose_blocking_check_cannot_run_is_a_failed_reload(tmp_path, watch):
    reloader = watch(write_contracts(tmp_path))

    write_contracts(tmp_path, COUNTS, f"{COUNTS}quality: [{{type: referential_integrity, column: n, ref: users.id}}]")

    versions, failure = polled(reloader)
    assert (versions, "needs the table 'users'" in failure) == (["1"], True)


def test_only_a_change_to_its_own_contract_gives_a_stream_a_new_validator(tmp_path, watch):
    reloader = watch(write_contracts(tmp_path), contract="counts")
    before = reloader.snapshot("s").validator

    write_contracts(tmp_path, f"# a comment\n{COUNTS}", files={"other.yaml": f"name: other\nversion: 1\n{COUNTS}"})
    reloader.poll()

    assert "other" in reloader.histories
    assert reloader.snapshot("s").validator is before


def test_a_stream_that_named_no_contract_keeps_its_own_when_another_appears(tmp_path, watch):
    reloader = watch(write_contracts(tmp_path))

    write_contracts(tmp_path, COUNTS, COUNTS, files={"other.yaml": f"name: other\nversion: 7\n{COUNTS}"})

    assert polled(reloader) == (["1", "2"], "")


@pytest.mark.parametrize("files", [{"users.yaml": f"name: users\nversion: 7\n{COUNTS}"}, {}])
def test_a_tables_contract_is_the_streams_only_if_there_is_no_other(tmp_path, watch, files):
    table = "users" if files else "counts"

    assert polled(watch(write_contracts(tmp_path, files=files), references=f"{table}=kafka:rows")) == (["1"], "")


def test_the_policy_holds_at_the_start_and_at_each_reload(tmp_path, watch):
    reloader = watch(write_contracts(tmp_path, files={"policy.yaml": POLICY}))

    write_contracts(tmp_path, COUNTS, OWNERLESS)
    versions, failure = polled(reloader)
    assert (versions, "base/has-owner" in failure) == (["1"], True)
    with pytest.raises(ContractError, match="base/has-owner"):
        watch(tmp_path).snapshot("s")
    (tmp_path / "policy.yaml").unlink()
    assert polled(reloader) == (["1", "2"], "")


def test_a_broken_shadow_holds_back_no_contract(tmp_path, watch):
    folder, shadow = write_contracts(tmp_path / "live"), write_contracts(tmp_path / "draft")
    reloader = watch(folder, shadow=str(shadow / "1.yaml"))

    for broken, versions in (("feilds: []", ["1", "2"]), ("description: It promises nothing.", ["1", "2", "3"])):
        write_contracts(shadow, broken)
        write_contracts(folder, *[COUNTS] * len(versions))
        assert polled(reloader) == (versions, "")
        assert "draft" in reloader.snapshot("s").shadow_failure


def named(name, version=1, body=COUNTS):
    return f"name: {name}\nversion: {version}\n{body}"


def streams_of(*contracts):
    return [StreamSettings(source=f"{contract}.{n}", contract=contract) for n, contract in enumerate(contracts)]


@pytest.mark.parametrize("text", [named("users", 2, "feilds: []"), "name: users\n  version: [", "{{{", ""])
def test_a_broken_contract_affects_only_its_own_streams(tmp_path, watch, text):
    for name in ("counts", "users"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "1.yaml").write_text(named(name))
    running = watch(tmp_path, contract="counts")
    running.add(streams_of("users"))

    (tmp_path / "users/2.yaml").write_text(text)
    (tmp_path / "counts/2.yaml").write_text(named("counts", 2))
    started = watch(tmp_path, contract="counts")
    started.add(streams_of("users"))

    assert polled(running) == polled(started) == (["1", "2"], "")
    assert "users/2.yaml" in running.snapshot("users.0").failure
    waiting = started.unavailable("users.0")
    assert (waiting.missing, "users/2.yaml" in waiting.reason) == (False, True)

    (tmp_path / "users/2.yaml").write_text(named("users", 2))
    for reloader in (running, started):
        reloader.poll()
        snapshot = reloader.snapshot("users.0")
        assert (len(snapshot.validator.contracts), snapshot.failure) == (2, "")


def test_a_file_that_breaks_stays_with_the_contract_that_it_held(tmp_path, watch):
    (tmp_path / "counts.yaml").write_text(named("counts"))
    (tmp_path / "new").mkdir()
    (tmp_path / "new/next.yaml").write_text(named("counts", 2))
    reloader = watch(tmp_path, contract="counts")

    (tmp_path / "new/next.yaml").write_text("{{{")

    versions, failure = polled(reloader)
    assert (versions, "next.yaml" in failure) == (["1", "2"], True)


def test_a_stream_waits_for_its_contract_to_arrive(tmp_path, watch):
    reloader = watch(write_contracts(tmp_path))
    reloader.add(streams_of("users"))
    assert reloader.unavailable("users.0").missing

    (tmp_path / "users.yaml").write_text(named("users"))
    reloader.poll()

    assert reloader.unavailable("users.0") is None


def test_a_breach_of_the_policy_affects_only_the_streams_of_that_contract(tmp_path, watch):
    files = {"policy.yaml": POLICY, "users.yaml": named("users", body=OWNERLESS)}
    reloader = watch(write_contracts(tmp_path, files=files), contract="counts")
    reloader.add(streams_of("users"))

    assert polled(reloader) == (["1"], "")
    assert "base/has-owner" in reloader.unavailable("users.0").reason


def test_a_stream_does_not_start_without_the_contract_that_reads_its_table(tmp_path, watch):
    folder = write_contracts(tmp_path, files={"users.yaml": named("users", body="feilds: []")})

    assert "users.yaml" in watch(folder, contract="counts", references="users=kafka:rows").unavailable("s").reason


def test_the_streams_of_one_thread_share_a_validator(tmp_path, watch):
    reloader = watch(write_contracts(tmp_path))
    pinned = StreamSettings(source="pinned", contract="counts", version="1")
    reloader.add([*streams_of("counts", "counts"), pinned], thread="shop")

    for versions in (1, 2):
        write_contracts(tmp_path, *[COUNTS] * versions)
        reloader.poll()
        first, second, *others = (reloader.snapshot(it).validator for it in ("counts.0", "counts.1", "pinned", "s"))
        assert (first is second, len(first.contracts), first in others) == (True, versions, False)
    reloader.remove("counts.0")
    assert reloader.snapshot("counts.1").validator is second


def test_a_schema_that_a_contract_refers_to_is_a_contract_for_a_stream_that_names_it(tmp_path, watch):
    (tmp_path / "money.json").write_text('{"type": "object", "required": ["cents"]}')
    (tmp_path / "prices.yaml").write_text(named("prices", body="schema: money.json"))
    reloader = watch(tmp_path)

    reloader.add(streams_of("money"))

    assert [reloader.snapshot(it).validator.contracts[0].name for it in ("s", "money.0")] == ["prices", "money"]


def test_a_schema_that_accepts_anything_still_catches_malformed_records(tmp_path, watch):
    (tmp_path / "any.json").write_text("{}")

    validator = watch(tmp_path / "any.json").snapshot("s").validator

    assert [validator.validate(None, value, (), 1).verdict.valid for value in (b"[1]", b"[1")] == [True, False]


@pytest.mark.parametrize(
    ("named_as", "version"),
    [
        ("/shop/counts/1.0.0", "1.0.0"),
        (f"https://example.com/{'long/' * 20}v1.json#", "1.0.0"),
        ("/shop/counts/2", "2.0.0"),
        ("/shop/counts/latest", "unknown"),
    ],
)
def test_a_version_field_may_hold_a_path_that_ends_in_the_version(tmp_path, watch, named_as, version):
    validator = watch(write_contracts(tmp_path, COUNTS, COUNTS), version_field="$schema").snapshot("s").validator

    result = validator.validate(None, f'{{"$schema": "{named_as}", "n": 1}}'.encode(), (), 1)

    assert result.version_validator.version == version


def test_an_idle_poll_lists_no_folder_and_still_sees_a_new_file(tmp_path, watch, monkeypatch):
    (write_contracts(tmp_path) / "empty").mkdir()
    for folder in (tmp_path, tmp_path / "empty"):
        os.utime(folder, (0, 0))
    reloader = watch(tmp_path)
    reloader.poll()

    with monkeypatch.context() as patch:
        patch.setattr("validator.loaders.sources._walk", None)
        assert polled(reloader) == (["1"], "")
    (tmp_path / "empty/2.yaml").write_text(named("counts", 2))

    assert polled(reloader) == (["1", "2"], "")


@pytest.mark.parametrize(("entry", "text"), [("0002", "{"), ("0001", None)], ids=["edited", "deleted"])
def test_damage_to_a_registry_affects_only_the_contract_of_that_entry(tmp_path, watch, validator, entry, text):
    write_contracts(tmp_path / "files", files={f"u{n}.yaml": named("shop.users", n) for n in (1, 2)})
    assert validator("register", "files", "--registry", "registry").code == 0
    [file] = tmp_path.glob(f"registry/shop*.{entry}.*")
    file.write_text(text) if text else file.unlink()

    reloader = watch(tmp_path / "registry", contract="counts")
    reloader.add(streams_of("shop.users"))

    assert polled(reloader) == (["1"], "")
    assert "Restore" in reloader.unavailable("shop.users.0").reason
