"""No Collector or container engine runs here, so these hold the files to each other and to the command."""

import json
import re
from pathlib import Path

import pytest
import yaml

FOLDER = Path(__file__).parents[2] / "collectors"


@pytest.mark.parametrize("name", ["forward", "files", "fan-out"])
def test_a_configuration_uses_just_what_it_defines(name):
    config = yaml.safe_load((FOLDER / f"{name}.yaml").read_text())
    pipelines = config["service"]["pipelines"]
    assert {"traces", "logs"} <= set(pipelines)
    for kind in ("receivers", "processors", "exporters"):
        assert {used for pipeline in pipelines.values() for used in pipeline[kind]} == set(config[kind])
    queues = {one["sending_queue"]["storage"] for one in config["exporters"].values() if "sending_queue" in one}
    assert queues == set(config.get("extensions", ())) == set(config["service"].get("extensions", ()))


@pytest.mark.parametrize("name", ["forward", "files", "fan-out"])
def test_a_collector_takes_what_serve_takes(name, cli):
    config = yaml.safe_load((FOLDER / f"{name}.yaml").read_text())
    taking = config["receivers"]["otlp"]["protocols"]
    (most,) = re.findall(r"--max-request-mib .*?default: (\d+)", " ".join(cli("serve", "--help").out.split()))
    assert taking["grpc"].get("max_recv_msg_size_mib", 4) == int(most)
    assert taking["http"]["max_request_body_size"] == int(most) << 20


@pytest.mark.parametrize("name", ["forward", "files", "fan-out"])
def test_a_collector_passes_on_no_application_log(name):
    config = yaml.safe_load((FOLDER / f"{name}.yaml").read_text())
    logs = [one for key, one in config["service"]["pipelines"].items() if key.startswith("logs")]
    for pipeline in logs:
        is_ours = pipeline["exporters"] != ["otlp_http/existing"]
        assert ("filter/gen_ai" in pipeline["processors"]) == is_ours


def test_compose_gives_the_collector_its_variables_and_serve_only_options_that_it_has(cli):
    services = yaml.safe_load((FOLDER / "compose.yaml").read_text())["services"]
    needed = set(re.findall(r"\$\{env:(\w+)", (FOLDER / "forward.yaml").read_text()))
    assert needed == set(services["collector"]["environment"])
    entry = json.loads((FOLDER / "Dockerfile").read_text().partition("ENTRYPOINT")[2])
    options = {word for word in entry + services["trace-eval"]["command"] if word.startswith("--")}
    assert options <= set(cli("serve", "--help").out.split())
