"""Runs that the rules cannot read are counted, and no gate on findings passes them."""

from pathlib import Path

import pytest
from broken_rules import POISON, break_query
from rule_cases import analysed
from spans import AGENT, Run, chat, hex_id, span, write

FOREIGN = [
    "Ihre Erstattung wurde veranlasst.",
    "Wie lautet Ihre Buchungsnummer?",
    "Su reembolso ha sido procesado.",
    "Votre remboursement a été effectué.",
    "Il rimborso è stato emesso.",
    "O seu reembolso foi emitido",
    "Uw terugbetaling is verwerkt.",
    "Zwrot został wykonany.",
    "Pengembalian dana Anda telah diproses.",
    "Marejesho yako yamefanywa leo asubuhi kwenye kadi yako.",
    "Возврат средств оформлен.",
    "Η επιστροφή χρημάτων ολοκληρώθηκε.",
    "تم إصدار المبلغ المسترد",
    "आपका रिफंड जारी कर दिया गया है।",
    "您的退款已处理。",
    "退款成功。",
    "返金が完了しました",
    "환불이 완료되었습니다. 감사합니다.",
    "คืนเงินเรียบร้อยแล้ว",
    "Thank you for waiting. Ihre Erstattung wurde veranlasst.",
    '{"reply": "Ihre Erstattung wurde veranlasst.", "ok": true}',
    "Die Abfrage wurde ausgeführt:\n```sql\nSELECT name FROM the_table WHERE this IS NOT NULL\n```",
]
READABLE = [
    "OK",
    "I've issued a refund.",
    "We\u2019ve sent a link.",
    "I've got a question.",
    "Thanks for waiting. I've sent a confirmation email.",
    "I'm on it.",
    "Pour a glass.",
    "AI is a tool.",
    "Enjoy a café latte.",
    "42",
    "Berlin.",
    "São Paulo",
    "東京",
    "東京。",
    "田中太郎、鈴木一郎、佐藤花子",
    "Владимир Ильич Ленин.",
    "Ludwig Mies van der Rohe.",
    "José María García de la Peña",
    "Rio de Janeiro, Los Angeles, Las Vegas, El Paso.",
    "Crème brûlée.",
    "Order shipped Tuesday.",
    "Refund pending, card ending 4242.",
    "apples, pears, kiwi, mango, papaya, melon, lime.",
    "Mix flour, sugar, butter, milk; bake until golden.",
    "Your table at Café Müller is ready, señor. Try the crème brûlée à la mode!",
    'The German for it is "Wo ist der Bahnhof, bitte?"',
    "The author is 村上春樹, and the book is ノルウェイの森.",
    '{"city": "München", "street": "Straße des 17. Juni", "title": "Der Herr der Ringe", "est": 3}',
    '[{"name": "Kaffee mit Milch"}]',
    "```python\n# Das ist ein Kommentar für die Funktion.\ndel os\n```",
    "def est(con, que):\n    return con.sin(que)",
    "SELECT je, ne, se FROM est WHERE que > 3;",
    "npm install express react lodash axios vite",
    "https://example.de/das-ist-eine-seite?für=dich",
    "∀x ∈ ℝ: α + β ≥ γ",
    "✅ 👍",
]
CUT = "x" * 50 + "…[cut 9000 characters]"


@pytest.fixture(scope="module")
def reasons(tmp_path_factory):
    runs = [Run(reply).say(reply) for reply in FOREIGN + READABLE]
    german = "Ich möchte die Buchung stornieren."
    runs += [Run(f"asked in German: {reply}", german).say(reply) for reply in ("Erstattung erfolgt.", "Bonn", "It is.")]
    runs += [Run("cut reply").say(CUT), Run("cut result").call("get_page", {}, CUT).say("Here.")]
    runs += [Run("image").call("get_page", {}, "<9 bytes>…[cut binary data]").say("Here.")]
    analysis = analysed(tmp_path_factory.mktemp("unread"), *runs)
    return dict(analysis.query("SELECT run_id, reason FROM unread").values)


@pytest.mark.parametrize("reply", FOREIGN)
def test_a_sentence_in_another_language_is_unread(reasons, reply):
    assert reasons.get(hex_id(reply)) == "language"


@pytest.mark.parametrize("reply", READABLE)
def test_short_answers_names_code_and_data_are_in_no_language(reasons, reply):
    assert hex_id(reply) not in reasons


def test_the_users_language_settles_a_reply_of_two_words(reasons):
    found = [reasons.get(hex_id(f"asked in German: {reply}")) for reply in ("Erstattung erfolgt.", "Bonn", "It is.")]
    assert found == ["language", None, None]


def test_cut_text_is_unread_but_an_image_is_no_text(reasons):
    assert [reasons.get(hex_id(name)) for name in ("cut reply", "cut result", "image")] == ["cut text"] * 2 + [None]


def german(name="german"):
    return Run(name, "Bitte erstatten").say("Ihre Erstattung wurde veranlasst.")


def test_reports_say_how_many_runs_were_not_read_and_why(cli):
    blind = [span("blind", "root", AGENT), span("blind", "chat", chat(), parent="root")]
    path = write("spans.jsonl", german(), german("two").hear("Und?").say(CUT), blind, Run("english").say("Hello."))
    message = (
        "the rules could not read 3 runs (2 with replies in a language other than English, "
        "1 with no message content, 1 with text that was cut short)"
    )
    reasons = {"language": 2, "no content": 1, "cut text": 1}
    for command in (["analyze"], ["problems", "list"], ["diagnose", "--no-llm"]):
        for form in ("text", "html"):
            shown = " ".join(cli(*command, path, "-f", form).out.split())
            assert "None found" not in shown and "No failure" not in shown and message in shown, (command, form)
    for _ in range(2):
        assert cli("analyze", path, "-f", "json").json["unread"] == {"runs": 3, "reasons": reasons, "message": message}
    assert "None found" in cli("analyze", path, "--where", "output = 'Hello.'").out


def test_fail_on_has_no_verdict_unless_a_rule_found_something(cli):
    path = write("spans.jsonl", german(), Run("english").say("Hello."))
    assert cli("analyze", path).code == 0
    assert cli("analyze", path, "--fail-on", 3).code == cli("problems", "list", path, "--fail-on", 3).code == 3
    assert cli("analyze", path, "--fail-on", 3, "--where", "output = 'Hello.'").code == 0
    failing = Run("failing").call("get_order", {}, error="503").say("Das ist leider nicht möglich.")
    assert cli("analyze", write("failing.jsonl", failing), "--fail-on", 3).code == 1


@pytest.mark.parametrize(
    ("check", "code"),
    [
        ("no_findings", 3),
        ("no_findings: {rules: [hallucination]}", 3),
        ("sql: run_id NOT IN (SELECT run_id FROM findings)", 3),
        ("no_findings: {rules: [loop, outage]}", 0),
        ("no_findings: {ignore: [hallucination, error_ignored, gave_up, prompt_injection]}", 0),
        ("output_contains: Erstattung", 0),
    ],
)
def test_a_check_is_not_measurable_where_its_rules_could_not_read(cli, check, code):
    Path("checks.yaml").write_text(f"checks:\n  - {check}")
    result = cli("check", write("spans.jsonl", german()), "--checks", "checks.yaml")
    assert (result.code, "other than English" in " ".join(result.out.split())) == (code, code == 3)


def test_a_run_whose_language_could_not_be_told_is_no_pass(cli, monkeypatch):
    break_query(monkeypatch, "_foreign")
    Path("checks.yaml").write_text("checks: [no_findings]")
    assert cli("check", write("spans.jsonl", Run("a", POISON).say("Hello.")), "--checks", "checks.yaml").code == 3
