import json
import random

import pytest

from trace_eval.mask import could_be, mask_text, mask_value, search, without_tags
from trace_eval.mask.markers import MARKER
from trace_eval.mask.search import find_secrets, may_hold_secret

# Keys are put together here so that secret scanners do not take this file for a leak.
BODY = "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
PREFIXES = ["sk-", "sk-proj-", "sk-ant-api03-", "ghp_", "github_pat_", "AIza", "xoxb-12-", "sk_live_", "hf_", "gsk_"]
JWT = "eyJhbGciOiJIUzI1NiJ9" + ".eyJzdWIiOiIxMjMifQ." + BODY
KEY_START = "-----BEGIN RSA " + "PRIVATE KEY-----"

SECRETS = [
    *[(f"use {prefix}{BODY} here", "use [masked:api_key] here") for prefix in PREFIXES],
    ("AKIA" + "IOSFODNN7EXAMPLE", "[masked:api_key]"),
    (f"first\nsk-{BODY}", "first\n[masked:api_key]"),
    (f"é{JWT} ok", "é[masked:jwt] ok"),
    (f"send Bearer {BODY}.", "send Bearer [masked:token]."),
    ("Authorization: Bearer opaque", "Authorization: Bearer [masked:token]"),
    ("with Basic dXNlcjpwYXNz", "with Basic [masked:token]"),
    ("Cookie: sid=abc; theme=dark\nHost: shop", "Cookie: [masked:cookie]\nHost: shop"),
    ("x-api-key: abcdef\nHost: shop", "x-api-key: [masked:api_key]\nHost: shop"),
    ("postgres://app:p@ss!@db:5432/shop", "postgres://app:[masked:password]@db:5432/shop"),
    (f"{KEY_START}\n{BODY}\nAb==\n-----END RSA PRIVATE KEY-----\nbye", "[masked:private_key]\nbye"),
    (f"{KEY_START}\n{BODY}\n{BODY}", "[masked:private_key]"),
    ('{"password": "two \\"words\\\\", "n": 1}', '{"password": "[masked:password]", "n": 1}'),
    ('got {"clientSecret": "a \\" b"} back', 'got {"clientSecret": "[masked:secret]"} back'),
    ("{'api_key': 'abc', 'n': 1}", "{'api_key': '[masked:api_key]', 'n': 1}"),
    ('{"password": 123456, "cvv": "123"}', '{"password": "[masked:password]", "cvv": "[masked:secret]"}'),
    ('{"authorization": ["Token abc"]}', '{"authorization": ["Token [masked:token]"]}'),
    ("DB_PASSWORD=swordfish run", "DB_PASSWORD=[masked:password] run"),
    ("AWS_SECRET_ACCESS_KEY = wJalr/K7MDENG+bPx", "AWS_SECRET_ACCESS_KEY = [masked:api_key]"),
    ("/v1?access_token=abc&page=2", "/v1?access_token=[masked:token]&page=2"),
    ("db:\n  password: swordfish\n  port: 1", "db:\n  password: [masked:password]\n  port: 1"),
    ("my password: hunter2 thanks", "my password: [masked:password] thanks"),
    ("My password is hunter2. CVV 123", "My password is [masked:password]. CVV [masked:secret]"),
    (
        "login --token abc123 <password>fish</password>",
        "login --token [masked:token] <password>[masked:password]</password>",
    ),
    ("Password=Tr0ub&3;secret=swordfish", "Password=[masked:password];secret=[masked:secret]"),
    (
        '{"db_pass": "x1y2z3w4", "api_keys": ["abc"]}',
        '{"db_pass": "[masked:password]", "api_keys": ["[masked:api_key]"]}',
    ),
    ('{"name": "password", "value": "fish"}', '{"name": "password", "value": "[masked:password]"}'),
    ('{"Value":"a{b","Key":"X-Api-Key"}', '{"Value":"[masked:api_key]","Key":"X-Api-Key"}'),
    (
        '[{"key":"Authorization","type":"text","value":"Token abc"},{"key":"Host","value":"shop"}]',
        '[{"key":"Authorization","type":"text","value":"Token [masked:token]"},{"key":"Host","value":"shop"}]',
    ),
    (
        '{"key":"db.password","value":{"stringValue":"fish"}}',
        '{"key":"db.password","value":{"stringValue":"[masked:password]"}}',
    ),
    ('{"field": "Card CVV", "value": 123}', '{"field": "Card CVV", "value": "[masked:secret]"}'),
    (
        "fill({'selector': '#password', 'value': 'fish'})",
        "fill({'selector': '#password', 'value': '[masked:password]'})",
    ),
    ('<input name="password" value="fish">', '<input name="password" value="[masked:password]">'),
    ("- name: DB_PASSWORD\n  value: fish\n- name: A", "- name: DB_PASSWORD\n  value: [masked:password]\n- name: A"),
    ("pay 4242424242424242.", "pay [masked:card 4242]."),
    ("pay\n4242 4242 4242 4242 123", "pay\n[masked:card 4242] 123"),
    ("in 2024 5555-5555-5555-4444", "in 2024 [masked:card 4444]"),
    ("amex 3782 822463 10005", "amex [masked:card 0005]"),
    ("card 4222222222222", "card [masked:card 2222]"),
    ('{"card":4242424242424242,"n":[4111111111111111]}', '{"card":"[masked:card 4242]","n":["[masked:card 1111]"]}'),
]
HEX, WORDS, SIGNS = "9f8e7d6c5b4a" + "39281706f5e4d3c2b1a0", "Blue" + "Heron42", "x9(Lq" + "]2{w!"
FORMS = {
    HEX: [
        *["AZURE_OPENAI_KEY={}", "SECRET_KEY_BASE={}", "export API_KEY_PROD='{}'", "GH_PAT={}", "mapboxKey: '{}',"],
        *['os.environ["X_API_KEY"] = "{}"', 'api_key: str = "{}"', 'const apiKey: string = "{}";', "ENV API_KEY {}"],
        *[
            "    client-key-data: {}",
            "    token: {}",
            "**API key:** `{}`",
            "| API key | {} |",
            "//r.test/:_authToken={}",
        ],
        *["[('x-api-key', '{}')]", '[["x-api-key", "{}"], ["accept", "*/*"]]', 'req.Header.Set("X-Api-Key", "{}")'],
        *["https://{}@git.test/a.git", "https://b.test/a?X-Amz-Signature={}&x=1", "https://b.test/a?sv=1&sig={}"],
        *["https://maps.test/geo?q=a&key={}", "curl -u {}: https://pay.test", "Use the API key {} for staging."],
        *['<add key="ApiKey" value="{}" />', "aws configure set aws_secret_access_key {}", "b'A=1\\nMY_KEY={}\\nB=2'"],
        *["https://{}:x-oauth-basic@git.test/a", "Ocp-Apim-Subscription-Key: {}", 'os.getenv("HMAC_SECRET", "{}")'],
    ],
    WORDS: [
        *["REDIS_PASS={}", 'password := "{}"', "CREATE USER a IDENTIFIED BY '{}';", "ALTER ROLE a PASSWORD '{}';"],
        *[
            "curl -sS -u ann:{} https://a.test",
            "mysql -uroot -p{} shop",
            "mysql -u root -p'{}'",
            "redis-cli -a {} ping",
        ],
        *[
            "sshpass -p {} ssh -p 22 a",
            "docker login -u a -p {} r.test",
            "sqlcmd -S a -U sa -P {}",
            "unzip -P {} a.zip",
        ],
        *['["mysqldump", "--password", "{}"]', "run(['mysqldump', '--password', '{}'])", '["curl", "-u", "a:{}"]'],
        *["run(['mysql', '-u', 'root', '-p{}'])", "echo {} | docker login --password-stdin", "htpasswd -b f ann {}"],
        *[
            "app:{}@tcp(db:3306)/shop",
            "jdbc:oracle:thin:app/{}@db:1521:x",
            "jdbc:sqlserver://db;user=a;password={};x=1",
        ],
        *[
            "db:5432:shop:app:{}",
            "machine a.test login ann password {}",
            "requirepass {}",
            "get(url, auth=('ann', '{}'))",
        ],
        *["The password for the admin account is {}.", "define('DB_PASSWORD', '{}');", 'source.setPassword("{}");'],
        *["| user | password |\n|---|---|\n| ann | {} |", "user,password,role\nann,{},admin", "password: |\n  {}\n"],
        *["+  password: {}", "openssl pkcs12 -passin pass:{} -in a.p12", "redis://:{}@cache:6379/0", "密码：{}"],
    ],
    BODY: ["Incorrect API key provided: {}. Try again.", 'key = env("KEY") or "{}"', "Use {} as the token."],
    "Red" + "Finch7!": ["INSERT INTO t (name, password) VALUES ('a', '{}');", "Log in with ann / {}"],
    "tiger" + "2019": [
        *["the password that I set last week was {}", "I forgot my password. I think it was {}.", "{} is my password"],
        *["I changed my password to {} on Monday", "pw for the NAS: {}", "mon mot de passe est {}", "creds ann:{}"],
        *["Login is ann@a.test / {}, try it", 'check_password(user, "{}")', 'FTP("a.test", "ann", "{}")'],
    ],
    "marmalade": [
        *["My password is {}, but it fails", "username ann, password {}", '[["user", "ann"], ["password", "{}"]]'],
        *["[['password', '{}']]", 'sign_in("ann", "{}")', 'def unlock(door, password): ...\nunlock("front", "{}")'],
    ],
    "hunter(2)": ["password={}"],
    "my dog has 4 fleas": ['password: "{}"'],
    SIGNS: ["DB_PASSWORD={}\nA=1", "  password: {}\n", "postgres://a:{}@db/shop", "Server=a;Password={};User Id=b"],
    "YW5uOnN3" + "b3JkZmlzaA==": ['{{"auths": {{"r.test": {{"auth": "{}"}}}}}}'],
}
IN_CONTEXT = [(form.format(secret), secret) for secret, forms in FORMS.items() for form in forms]
HARMLESS = [
    "Order 4821 of 2026-03-14 took 1250 ms; order 402-1234567-1234567",
    '{"order_id": "4242424242424242", "spanId": 4111111111111111}',
    "ORD-4242424242424242 and barcode 4222222222222",
    "1767225600000 1767225600000004 1767225600000000006",
    "0.4242424242424242 4242424242424242.5",
    "4242424242424241",
    "42424242-4242-4242-4242-424242424242 a4242424242424242f",
    '{"max_tokens": 4096, "next_page_token": "CiAKGjBp1234", "nextToken": "abc123def456", "token": "Hello"}',
    '{"properties": {"password": {"type": "string"}}, "required": ["password", "api_key"]}',
    '{"prompt": "Enter your password: ", "authorization": "approved", "secret": false}',
    "Reset your password: open the settings. Basic information is free. Bearer authentication is used.",
    "The password is wrong. The password is base64-encoded. Give --token followed by the CVV code.",
    '[{"name": "user", "value": "ada"}, {"name": "password", "type": "string"}, {"value": "kept"}]',
    '{"tool.name": "reset_password", "input.value": "ada", "name": "get_secret", "arguments": {"value": "kept"}}',
    "- name: USER\n  value: ada\n- name: DB_PASSWORD\n  valueFrom: vault\n- name: HOST\n  value: shop",
    '{"boarding_pass": "issued", "from_token": "USDC"}',
    "the task-management-system-overview-2024 and sk-learn-is-a-library-for-python",
    "def login(password: str, api_key=None): client(api_key=os.environ['KEY'], password=password)",
    "https://shop.example:8443/a?mail=a@b.example PWD=/srv/app API_KEY=${API_KEY}",
    *["OPENAI_API_KEY=your-api-key-here", "api_key: <YOUR_KEY>", "API_KEY=sk-...", "sk-" + "x" * 32, "TOKEN=$GH_TOKEN"],
    *['{"api_key": "OPENAI_API_KEY"}', "api_key_env: OPENAI_API_KEY", "password: ${{ secrets.DB }}", "PASSWORD=****"],
    *["password = getpass()", "self.password = new_password", "token = request.headers.get('X')", "password: string;"],
    *["apiKey: process.env.API_KEY,", "password = var.db_password", 'input("Password: ")', "PASSWORD=$(cat secret)"],
    *["SORT_KEY=created_at", 'CACHE_KEY = "user:42:cart"', f"idempotency_key={HEX}", "PASSWORD_MIN_LENGTH=12"],
    *[
        "mysql -u root -p shop",
        "docker run -p 8080:80 app",
        "ssh -p 2222 a",
        'curl -u "$USER:$PASS" a',
        "mkdir -p a1b2c3",
    ],
    *["postgres://user:password@host/db", "ssh://git@git.test/a", "https://a.test/@ann", "secretName: db-login-v2"],
    *['{"password": "This field is required."}', '["password", "email"]', "If I pass `offset=0` it works"],
    *[f'{{"token": "0x{HEX}12345678"}}', "session 4242424242424242", '{"session_id": 4242424242424242}'],
    *["My password is incorrect, but I typed it right", "The password reset link was sent to jdoe123"],
    *["I forgot my password, my username is jdoe123", "The password encoding is utf8mb4", 'login(request, "ldap")'],
    *["I changed my password to continue working", "user name, password strength, and email", '[["password", "text"]]'],
    f"if line.startswith('{KEY_START}'):\n    return load_private_key_from_text(line)",
]


def nested(text, depth):
    for _ in range(depth):
        text = json.dumps({"content": text})
    return text


@pytest.mark.parametrize(("text", "masked"), SECRETS)
def test_secrets_are_masked_at_any_depth_of_escaping(text, masked):
    for depth in range(4):
        assert without_tags(mask_text(nested(text, depth))) == nested(masked, depth)
        assert mask_text(nested(masked, depth)) == nested(masked, depth)


@pytest.mark.parametrize(("text", "secret"), IN_CONTEXT)
def test_only_the_secret_goes_wherever_its_context_shows_it(text, secret):
    for depth in range(3):
        assert MARKER.sub(lambda _: secret, masked := mask_text(nested(text, depth))) == nested(text, depth) != masked


def test_the_search_is_right_by_itself_where_the_engine_of_the_hints_is_missing(monkeypatch):
    monkeypatch.setattr(search, "matcher", lambda hint: lambda text: True)
    assert [text for text in HARMLESS if mask_text(text) != text] == []
    assert [text for text, secret in IN_CONTEXT if secret in mask_text(text)] == []


@pytest.mark.parametrize("name", ["session.id", "gen_ai.conversation.id", "ai.settings.context.userId"])
@pytest.mark.parametrize("value", ["4242424242424242", "token=a1b2c3d4"])
def test_ids_that_join_spans_are_never_masked(name, value):
    text = json.dumps({name: value})
    assert (mask_value(name, value), mask_text(text)) == (value, text)


@pytest.mark.parametrize("text", HARMLESS)
def test_lookalikes_are_left_alone(text):
    for depth in range(3):
        assert mask_text(nested(text, depth)) == nested(text, depth)


def test_a_card_pasted_with_non_breaking_spaces():
    text = "pay " + "\xa0".join(["4242"] * 4)
    assert without_tags(mask_text(text)) == "pay [masked:card 4242]"


def test_json_that_was_cut_off_is_still_masked():
    text = nested('{"password": "a\\"b", "api_key": "abcdef', 1)[:-2]
    masked = '{"password": "[masked:password]", "api_key": "[masked:api_key]'
    assert without_tags(mask_text(text)) == nested(masked, 1)[:-2]


def untagged(name, value):
    return json.loads(without_tags(json.dumps(mask_value(name, value))))


def test_values_are_masked_by_key_and_by_content():
    assert untagged("http.request.header.authorization", ("opaque",)) == ["[masked:token]"]
    assert untagged("args", {"user": {"password": "x1", "card": 4242424242424242}, "n": [1.5, True, None]}) == {
        "user": {"password": "[masked:password]", "card": "[masked:card 4242]"},
        "n": [1.5, True, None],
    }
    assert untagged("form", [{"name": "password", "value": "fish"}, {"name": "user", "value": "ada"}]) == [
        {"name": "password", "value": "[masked:password]"},
        {"name": "user", "value": "ada"},
    ]
    for key in ("llm.token_count.prompt", "gen_ai.usage.input_tokens", "gen_ai.server.time_to_first_token"):
        assert (mask_value(key, 123456), mask_value(key, "123456")) == (123456, "123456")


def mixtures(count):
    rng = random.Random(7)
    whole = [text for text, _ in SECRETS] + HARMLESS
    glue = [" ", "\n", '"', "'", "\\", ": ", "=", ",", "-", ".", "", "é", "İ", "password", "token", "[", "}"]

    def text():
        pieces = []
        for _ in range(rng.randint(1, 3)):
            piece = rng.choice(whole)
            pieces += [piece[rng.choice([0, rng.randrange(len(piece))]) :][: rng.choice([20, 999])], rng.choice(glue)]
        return "".join(pieces)

    for _ in range(count):
        yield text()
        yield nested(json.dumps({text(): [text(), 4242424242424242 + rng.randrange(9)]}), rng.randrange(3))


def test_masking_is_idempotent_and_keeps_json_valid():
    for number, text in enumerate(mixtures(1000)):
        masked = mask_text(text)
        assert mask_text(masked) == masked
        while number % 2 and isinstance(masked, str):
            masked = json.loads(masked).get("content")


def test_the_signs_let_every_text_with_a_secret_through():
    changed = [text for text, _ in SECRETS + IN_CONTEXT if find_secrets(text)]
    assert [text for text in changed if not (may_hold_secret(text) and may_hold_secret(f"{text} \ud83d"))] == []


def test_ordinary_span_content_is_not_searched():
    ordinary = [HARMLESS[0], HARMLESS[3], '{"max_tokens": 4096, "score": 0.4242424242424242, "key": "a"}']
    assert not any(map(may_hold_secret, [*ordinary, "Never ask for the password. A basic economy fare is final."]))


@pytest.mark.parametrize("form", ["password={}", "card {}", "Bearer a{}"])
def test_two_secrets_stay_two_and_their_markers_need_the_key(form):
    one, other = (form.format(number) for number in ("4242424242424242", "4000000000024242"))
    here = [mask_text(text, lambda: b"here") for text in (one, one, other)]
    assert here[0] == here[1] != here[2]
    assert "[masked:" in here[2]
    there = mask_text(one, lambda: b"there")
    assert (there != here[0], could_be(there, here[0]), could_be(there, "password=")) == (True, True, False)


def test_a_marker_of_the_first_release_stands_for_what_is_now_left_alone():
    assert could_be("set api_key=[masked:api_key] first", "set api_key=YOUR_KEY first")
    assert not could_be("set api_key=[masked:api_key] first", "set api_key=YOUR_KEY last")


UNITS = ["-eyJ", "sk-", "\\", 'token="', "cookie: ", "4000 ", "://a:", KEY_START, "[", "key=", 'id:pwd,value"', "1"]
UNITS += [
    "curl -u ",
    "password|",
    "a:b@",
    "echo a ",
    "password for ",
    "auth('a', ",
    KEY_START.replace("BEGIN", "END"),
    "pass",
    "a",
    " ",
    "a.",
    "\x1b[0m",
    "\x1b[1;",
    '[["password"],',
    "my password is ",
    "login('a', ",
    "\n",
]


@pytest.mark.parametrize("unit", UNITS)
def test_long_repetitive_text_finishes(unit):
    """Quadratic matching would take minutes here."""
    text = "a@b:80 password: curl -u -stdin |token| " + unit * (100_000 // len(unit)) + f" sk-{BODY}"
    assert BODY not in mask_text(text)


def test_the_word_after_a_variable_of_the_shell_is_not_its_value():
    command = 'curl -H "Authorization: Bearer $ACCESS_TOKEN" https://api.example.com/v1/orders/4821'
    assert mask_text(command) == command


PASSWORD = "Zq8" + "Rw3Lm9Tb"


@pytest.mark.parametrize("escape", ["\x1b", "\\x1b", "\\u001b", "\\033"])
@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("key ~[01;31m~[Ksk-proj-{}~[m", BODY),
        ("key ~[01;31m~[Ksk-~[m~[Kproj-{}", BODY),
        ("key~[32mghp_{}~(B~[m", BODY),
        ('~[34;1m"password"~[0m~[1;39m: ~[0m~[0;32m"{}"~[0m', "swordfish"),
        ("~[1mDB_PASSWORD~[0m={}~[0m\nPORT=1", PASSWORD),
    ],
)
def test_colour_codes_hide_no_secret(text, secret, escape):
    for depth in range(3):
        masked = mask_text(nested(text.format(secret).replace("~", escape), depth))
        assert secret not in masked
        assert masked.count("[masked:") == 1
        assert mask_text(masked) == masked
    plain = f"{escape}[32mPASSED{escape}[0m test_password.py"
    assert mask_text(plain) == plain


@pytest.mark.parametrize(
    "table",
    [
        {"columns": ["user", "password"], "rows": [["ann", "fish"], ["bob", None], ["short"]]},
        {"data": [["fish", "ann"]], "index": [0], "headers": ["api_key", "user"]},
        {
            "result": {
                "fields": [{"name": "user"}, {"name": "db_password", "type": "text"}],
                "values": [["ann", "fish"]],
            }
        },
        {"description": [["user", None], ["password", None]], "rows": [["ann", "fish"]]},
        [["user", "password"], ["ann", "fish"]],
    ],
)
def test_a_secret_column_goes_from_rows(table):
    for text in (json.dumps(table), json.dumps(table, indent=1), nested(json.dumps(table), 2)):
        assert MARKER.sub("fish", masked := mask_text(text)) == text
        assert "fish" not in masked
    assert "fish" not in str(mask_value("", table))


def test_a_secret_column_goes_from_a_printed_dict():
    text = str({"columns": ["user", "password"], "rows": [("ann", "fish"), ("bob", None)]})
    for depth in range(3):
        assert without_tags(mask_text(nested(text, depth))) == nested(text.replace("fish", "[masked:password]"), depth)


def test_rows_without_a_secret_column_stay():
    for table in ({"columns": ["key", "max_tokens"], "rows": [["red", 4096]]}, [["password", "*"], ["host", "db1"]]):
        assert mask_text(text := json.dumps(table)) == text


def test_a_marker_stands_for_one_long_word_since_a_remembered_secret_has_no_context():
    kept = "use [masked:password #bcdfghjk] now"
    assert could_be(kept, f"use {PASSWORD} now")
    assert not any(could_be(kept, text) for text in ("use it now", f"use {PASSWORD} not now", f"use {PASSWORD} now!"))
