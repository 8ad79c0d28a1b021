"""Which texts are worth searching for secrets that have a name.

Few parts of these patterns repeat, since each one that does multiplies the states of the automaton that runs them.
"""

from trace_eval.mask.names import KEY_KINDS, TOKEN_KINDS
from trace_eval.mask.patterns import PASSWORD, QUOTE

VERB = r"(?:is|was|to|as|be|ist|lautet|es|est)"
_SURE = (
    rf"{PASSWORD}|pwd|psk|secret|(?:{KEY_KINDS})[_. -]?key|(?:{TOKEN_KINDS})[_. -]?token|authorization|cookie|cv[vc]"
    r"|(?:[_-]|db|pg|ssh|smtp|store|key|require|root|bind|check|hash)(?:pass|pw)|masterauth|mnemonic|[_-]phrase"
)
_UNSURE = "key|token|auth|credential|cred|pass|pw|pswd?|_pat|salt|bearer|jwt"
_WHICH = r"(?i:s)?(?:[_A-Z0-9-][A-Za-z0-9_]*)?"
_REST = "[A-Za-z0-9_]*"
_CLOSING = r"""[\\"'`\])*?]* *"""
_OPENING = r"""(?:[ \t"'`\\\[\]()*“]|\\[nrt]|[\r\n])*"""
_NOT_A_WORD = (
    r"[A-Za-z_./-]*(?:[!@#$%^&*+~][A-Za-z0-9]|[0-9][0-9-]*[A-Za-z_]|[A-Za-z][_.-]?[0-9]"
    r"|[a-z][A-Z][a-z]?[A-Z]|[a-z]{16})"
)
_SAID = rf"(?: {VERB}(?: now)?[ :]|[是为は])"
# The words for a password that JSON writes with escapes.
_ESCAPED = r"contrase\\+u00f1a|u04[13]f\\+u0430\\+u0440\\+u043e\\+u043b|u5bc6\\+u7801|u30d1\\+u30b9\\+u30ef"
_HINTS = [
    _ESCAPED,
    # A sure name, and whatever may lead to a value.
    rf"""(?i:{_SURE}){_WHICH}(?:{_CLOSING}[:=>|：\[]|\\*["'],|[( ][Nb]?{QUOTE}|</key| <-| \("""
    r"| (?:As S|s)tring | TEXT )",
    # Any name, where the value is no plain word.
    rf"(?i:{_SURE}|{_UNSURE}){_WHICH}(?:{_CLOSING}(?:[:=>|,(]+|: [a-zA-Z]+ =)|{_SAID}|[ \t]){_OPENING}{_NOT_A_WORD}",
    # A sentence.
    rf"(?i:password) is:? [A-Za-z]{{8}}|(?i:{_SURE}|token)(?: (?:for|of|on|has been) |{_SAID}{_OPENING}{QUOTE})",
    rf"(?:pin|PIN|Pin|otp|OTP){_OPENING}(?:[:=]|is){_OPENING}[0-9]{{4}}",
    # An option or a setting with only a space after it.
    r"(?:-(?:password|passwd|pass|secret|api-key)|(?:store|key|require)pass|masterauth)[ \n\\]",
    r"_(?:PASS|PASSWORD|SECRET|KEY) ",
    # The name in a pair of a name and a value.
    rf"""(?i:{_SURE}|_key|token)(?:\\*["'] *(?:[a-zV]|\}}|\{{|/?>)|</name|(?:\r?\n|\\+n) +value| (?i:field|input))""",
]
_SIGNS = [
    _ESCAPED,
    r"(?i:pass[wpc]|pwd|psk|secret|authoriza|cookie|cv[vc]|kennw|contrase|senha|masterauth|mnemo|[_-]phrase)",
    r"[пП]ароль|密码|パスワ",
    r"""(?:pin|PIN|Pin|otp|OTP)(?:[\\"':=]| is| =)""",
    r"(?:store|key|require|-|_)(?:pass|PASS)[ \n]|_KEY |-key ",
    # Every model call has `max_tokens`, `token_count` or `token_usage`, so those are no signs.
    rf"(?:(?i:keys?|auth|cred(?:ential)?s?|pass|pw|pswd?|_pat|salt|bearer|jwt)(?:[A-Z0-9_-]{_REST})?"
    rf"|(?i:token)(?:(?:[A-TV-Z0-9-]|_[A-Zabe-tv-z0-9]|_dev){_REST})?)"
    r"""(?:[\\"'`\])*?:=>|(\[<是]|： |,[^ ]| [:=|(<\\"'`]|[ \t]+[a-zA-Z_-]*[0-9]| [a-z]?[A-Z])""",
    r"""(?i:tokens)[\\"']*: *\[""",
    r"(?i:key|token|pass)(?: (?:is|was|to|as|for|of|on|has|string)[ :]|\r?\n +value)",
]
_PREFIXED_VALUE = r"[^ \nn]  +value: "
FURTHER_HINT = (
    r"(?:ery|kup|tch|fa)(?:[_-]c|C)ode|(?:ERY|KUP|TCH|FA)_CODE|(?:ity|ret|nge)(?:[_-]a|A)nswer|(?:ITY|RET|NGE)_ANSWER"
    rf"""|{_PREFIXED_VALUE}|["'](?:\r?\n|\\+n) +value: """
)
"""This matches the names in OTHER_PASSWORDS, and YAML pairs with prefixes or quotes. HINT has no room for them."""
FURTHER_SIGN = "  value: |[ypah][_-]cod|[ypah]Cod|[YPAH]_COD|[ye][_-]answ|[ye]Answ|[YE]_ANSW"
ACROSS_LINES = rf"""(?i:{_SURE}|key|token|pass)[\\"']*(?:: *[|>][-+]?| *[:=] *[(\[])(?:\r?\n|\\+n)|{_PREFIXED_VALUE}"""
"""This matches where a name's value may be on a later line."""
HINT, SIGN = "|".join(_HINTS), "|".join(_SIGNS)
