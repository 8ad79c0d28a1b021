"""A secret is found by what surrounds it, however a tool prints the file, and a plain value beside one stays."""

import json

import pytest

from trace_eval.mask import mask_text, mask_value
from trace_eval.suite.cases.personal import disguised

SECRET = "Hh1x9Qp7" + "Lm2Zr8Tw5Kd3"
MANIFEST = {"apiVersion": "v1", "data": {"webhook": SECRET}, "kind": "Secret", "metadata": {"name": "billing"}}
FILES = [
    f"env:\n  - name: DB_PASSWORD\n    value: {SECRET}",
    f'  - name: "STRIPE_API_KEY"\n    value: "{SECRET}"',
    f"username,password\nann,{SECRET}",
    f"│ user ┆ password │\n│ --- ┆ --- │\n│ str ┆ str │\n╞═════╪═════╡\n│ ann ┆ {SECRET} │",
    f"db.internal:5432:shop:app:{SECRET}",
    f"password: >-\n  {SECRET}",
    f"kind: Secret\nmetadata:\n  name: billing\ndata:\n  webhook: {SECRET}\ntype: Opaque",
    f"items:\n- apiVersion: v1\n  data:\n    webhook: {SECRET}\n  kind: Secret\nkind: List",
    json.dumps(MANIFEST, indent=2),
    repr(MANIFEST),
    f"Open https://app.example.com/reset-password/{SECRET} within an hour",
    f"https://example.com/accounts/reset/MQ/{SECRET}/",
    f"wifi is Guest, pw {SECRET[:11]}",
]


@pytest.mark.parametrize("prefix", ["", "{:6}\t", "{:6}→", "{}:", "k8s/app.yaml-{}-", "+", "> ", "web-1  | "])
def test_no_prefix_of_its_lines_hides_a_secret(prefix):
    texts = ["".join(f"{prefix.format(n)}{line}\n" for n, line in enumerate(file.split("\n"), 9)) for file in FILES]
    for text in texts:
        assert SECRET[:8] not in mask_text(text) + mask_text(json.dumps({"output": text})), text
        assert mask_text(text).count("\n") == text.count("\n")


@pytest.mark.parametrize(
    "text",
    [
        "arn:aws:secretsmanager:eu-west-1:123456789012:secret:prod/db-Ab12Cd",
        '{"generate-password": "^1.7.1", "secret": "~2.0.3"}',
        '{"forgot_password": "Mot de passe oublié ?", "new_password": "Neues Passwort"}',
        f"kind: Secret\ndata:\n  username: YWRtaW4=\n---\nkind: ConfigMap\ndata:\n  build: {SECRET}",
        f"https://shop.example.com/orders/confirmation/{SECRET}",
        "     1\t- name: DB_PASSWORD\n     2\t  valueFrom:\n     3\t- name: REGION\n     4\t  value: eu-west-1",
    ],
)
def test_what_only_names_a_secret_stays(text):
    assert mask_text(text) == text


def test_a_case_keeps_no_credential_and_no_line_of_an_address():
    secrets = {
        "session_cookie": "9f8a7b6c5d4e3f2a1b0c9d8e",
        "backupCodes": ["k3j9-x8q2"],
        "security_answer": "Rexington",
    }
    address = {"line1": "Flat 3, 18 Kingsway", "line2": "Rose Court", "country": "GB"}
    data = {"customer": secrets | {"shipping_address": address}, "poem": {"line1": "Route 66"}}
    for form in (data, json.dumps(data)):
        kept = str(disguised(form)[0])
        assert [word for word in ("9f8a", "k3j9", "Rexington", "Kingsway", "Rose", "Route 66") if word in kept] == [
            "Route 66"
        ]
    assert SECRET not in str(mask_value("result", MANIFEST))
