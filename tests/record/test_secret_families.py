"""One tool result for each family of secrets, from `instrument()` to the span file."""

import pytest

import trace_eval

pytestmark = pytest.mark.usefixtures("recording")

KEY, PASSWORD = "9f8e7d6c5b4a" + "39281706f5e4d3c2b1a0", "Blue" + "Heron42"
FAMILIES = {
    "a name that ends in KEY": f"AZURE_OPENAI_KEY={KEY}",
    "a name that ends in PASS": f"REDIS_PASS={PASSWORD}",
    "a name with a suffix": f"SECRET_KEY_BASE={KEY}\nAPI_KEY_PROD={KEY}",
    "a bracket in a password": f"DB_PASSWORD=x9){PASSWORD}",
    "an item of a mapping": f'os.environ["X_API_KEY"] = "{KEY}"',
    "a typed assignment": f'api_key: str = "{KEY}"',
    "an assignment in Go": f'password := "{PASSWORD}"',
    "SQL": f"CREATE USER ann IDENTIFIED BY '{PASSWORD}';",
    "kubeconfig": f"user:\n  client-key-data: {KEY}",
    "Docker": {"auths": {"r.test": {"auth": KEY}}},
    "Markdown": f"**API key:** `{KEY}`",
    "curl": f"curl -u ann:{PASSWORD} https://a.test",
    "mysql": f"mysql -uroot -p{PASSWORD} shop",
    "a command as a list": ["mysqldump", "--password", PASSWORD],
    "header pairs": [("x-api-key", KEY)],
    "a token as a URL's user": f"https://{KEY}@git.test/a.git",
    "a signed URL": f"https://b.test/a?X-Amz-Signature={KEY}",
    "a connection in Go": f"app:{PASSWORD}@tcp(db:3306)/shop",
    "a connection in JDBC": f"jdbc:oracle:thin:app/{PASSWORD}@db:1521:x",
}


def recorded(traces, result):
    trace_eval.tool(lambda: result, name="shell")()
    return traces.text()


@pytest.mark.parametrize("family", FAMILIES)
def test_the_secret_does_not_reach_the_file(family, traces):
    text = recorded(traces, FAMILIES[family])
    assert [secret for secret in (KEY, PASSWORD) if secret in text] == [] and "[masked:" in text


@pytest.mark.parametrize("result", ["OPENAI_API_KEY=your-api-key-here", {"api_key": "OPENAI_API_KEY"}], ids=str)
def test_a_placeholder_or_a_variables_name_stays(result, traces):
    assert "[masked:" not in recorded(traces, result)
