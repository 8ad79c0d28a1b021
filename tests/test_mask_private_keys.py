import json

import pytest

from trace_eval.mask import mask_text

BODY = "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
LINES = [BODY + BODY[::-1][:28], BODY[::-1] + BODY[:28]]
PEM = ["-----BEGIN RSA " + "PRIVATE KEY-----", *LINES, "-----END RSA " + "PRIVATE KEY-----"]


@pytest.mark.parametrize("prefix", ["{:6}\t", "+", "certs/server.key:{}:", "{}→", "# "])
@pytest.mark.parametrize("lines", [PEM, PEM[:3], PEM[1:]])
def test_a_private_key_goes_whatever_stands_before_its_lines(prefix, lines):
    text = "\n".join(prefix.format(number) + line for number, line in enumerate(lines))
    for form in (text, repr(text.split("\n")), json.dumps({"content": text})):
        assert not [line for line in LINES if line[:20] in mask_text(form) or line[-20:] in mask_text(form)]


def test_a_private_key_goes_from_a_list_of_lines():
    for data in ([*PEM, "end"], [{"line": number, "text": line} for number, line in enumerate([*PEM, "end"])]):
        masked = mask_text(json.dumps(data))
        assert (BODY[:20] in masked, json.loads(masked)[-1]) == (False, data[-1])
