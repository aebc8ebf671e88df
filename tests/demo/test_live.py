import re

import httpx2
import pytest


@pytest.mark.slow
def test_the_demos_incident_can_be_solved(start_validator, tmp_path):
    demo = start_validator("demo", "--console", "--port", "0", cwd=tmp_path)
    url, token = demo.wait_until(lambda: re.search(r"(http://\S+)/\?token=(\S+)\n", demo.stdout), "the link").groups()
    with httpx2.Client(
        base_url=f"{url}/api", headers={"authorization": f"Bearer {token}"}, trust_env=False, timeout=60
    ) as api:

        def get_when(path, condition):
            return demo.wait_until(lambda: condition(found := api.get(path).json()) and found, path, interval=0.3)

        def run(path, **body):
            return get_when(f"/tasks/{api.post(path, json=body).json()['id']}", lambda it: it["state"] != "running")

        worst, *_ = get_when("/streams/orders/causes", lambda it: len(it) == 3 and it[0]["count"] > 200)
        assert (worst["field"], [name for name, _ in worst["producers"]]) == ("total", ["checkout-web/2.4.0"])
        preview = run("/streams/orders/previews", filters={"cause": [worst["id"]]}, set=["total=double(value)"])
        report = run(f"/tasks/{preview['id']}/replay", reason="Rolled back")["report"]
        assert api.get("/streams/orders").json()["replayed"] == report["replayed"] == preview["report"]["chosen"]
    assert demo.stop() == 0
    assert demo.stderr == ""
