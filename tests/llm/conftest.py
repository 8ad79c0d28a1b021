import os
from contextlib import ExitStack

import pytest
from loopback import json_server

from trace_eval.llm import Client, find_model


@pytest.fixture(autouse=True)
def no_cloud_account(tmp_path, monkeypatch):
    """No AWS account of the developer's reaches a test, and no SDK asks a metadata address for one."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG", "CLOUDSDK_CONFIG"):
        monkeypatch.setenv(name, str(tmp_path / "absent"))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("NO_GCE_CHECK", "true")
    monkeypatch.setattr("trace_eval.llm.caller.FIRST_PAUSE_S", 0.001)


@pytest.fixture
def reach():
    """Returns a client and the requests of a new server that answers with the given function."""
    with ExitStack() as stack:

        def reach(answer, provider, model=None, **options):
            server = stack.enter_context(json_server(answer))
            url = server.url if provider in ("anthropic", "azure", "bedrock") else f"{server.url}/v1"
            return stack.enter_context(Client(find_model(provider, model, url), **options)), server.requests

        yield reach
