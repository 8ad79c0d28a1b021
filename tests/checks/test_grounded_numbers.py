"""What `grounded` makes of a number's spelling, its sign and the arithmetic behind it."""

import json
import random
import time

import pytest
from spans import Run, hex_id

from trace_eval.gate.checks import evaluate, parse_checks

P, F, N = "passed", "failed", "not_measurable"
TOTAL, BALANCE = {"total": 1249.5}, {"balance": -20}
CART = {"items": [{"price": 19.99, "qty": 3}, {"price": 5.25, "qty": 2}, {"price": 7.4, "qty": 1}]}
CASES = [
    (TOTAL, "Die Buchung kostet 1.249,50 EUR.", P),
    (TOTAL, "Cela coûte 1 249,50 €, soit 1\u202f249,50\u00a0€.", P),
    (TOTAL, "CHF 1'249.50", P),
    (TOTAL, "合計は１，２４９．５円です。", P),
    (TOTAL, "Die Buchung kostet 873,20 EUR.", F),
    (TOTAL, "It costs 873.20 EUR.", F),
    (TOTAL, "It costs $124,950.", F),
    ({"total": 124950}, "₹1,24,950", P),
    ("Gesamt: 1.249,50 €", "It is €1,249.50.", P),
    ({"total": 1249}, "Das sind 1.249 Punkte.", P),
    ({"weight": 1.249}, "Es wiegt 1,249 kg.", P),
    ({"weight": 1.249}, "It costs $1249.", F),
    ({"people": 2}, "It costs $2,000.", F),
    ("a,b\n100,200", "The second is 200.", P),
    (BALANCE, "20", F),
    (BALANCE, "Your balance is $20.", F),
    (BALANCE, "Your balance is −20, or -$20.", P),
    (BALANCE, "Balance: ($20.00)", P),
    (BALANCE, "You get a refund of $20.", P),
    ("-20", "It is 20 degrees.", F),
    ("-20", "It is 20 degrees below zero.", P),
    ({"balance": 20}, "Your balance is -20.", F),
    ({"discount": 20}, "Discount: -$20", P),
    ("Delivery takes 10-20 days.", "It takes up to 20 days.", P),
    ({"rate": 0.00005}, "The rate is 5e-5.", P),
    ("rate 0.00005", "The rate is 5e-5, or 0.005%.", P),
    ("rate 0.00005", "The rate is 5e-4.", F),
    ("rate 5e-05", "The rate is 5.", F),
    ({"atoms": 6.02e23}, "There are 6.02 × 10^23.", P),
    ({"id": "12345678901234567891"}, "It is 12345678901234567892.", F),
    ({"fee": 0}, "The fee is $0.00.", P),
    ({"fee": 12}, "The fee is $0.", F),
    ({"users": 1187}, "There are about 1,200.", P),
    ({"id": "ORD-4821"}, "It costs $4821.", F),
    ({"order_id": "4821", "total": 59.9}, "Order 4821 costs $4,821.", F),
    ({"orderId": 4821, "total": 59.9}, "It costs 4821 EUR.", F),
    ("Found order 4821 at 59.90", "It costs $4821.", F),
    ({"on": "2027-01-02", "total": 59.9}, "Your total is $2027.", F),
    ("Sent on January 2, 2027 at 10:45 for 59.90", "Your total is $45, or $2,027.", F),
    ({"id": 120, "on": "2027-01-02", "price": 120}, "Item 120 costs $120 in 2027.", P),
    ({"paid": 2027, "ticket": 1200}, "You paid $2027, and $1,200 for the ticket.", P),
    ("Single/double: 120/150. Minimum order 1500 EUR", "A double is $150, from €1500.", P),
    ({"total": 59.9}, "Your total is $59.90 million.", F),
    ("It made $59.9 million.", "It made $59.9 billion.", F),
    ({"total": 59_900_000}, "Your total is $59.9 million, or $59.9M.", P),
    ({"revenue_musd": 59.9}, "It made $59.9 million.", P),
    ("Revenue (in millions): 59.9", "It made $59.9M.", P),
    ({"row": 12}, "Your seat is 12B.", P),
    ({"on": "2026-05-09"}, "Am 9.5.2026.", P),
    ({"id": "XEHM4B"}, json.dumps({"step_1": "Booked:\nXEHM4B"}), P),
    ({}, "Please give me your booking code (e.g., QX7R2M).", P),
    (CART, "That comes to $77.87.", P),
    (CART, "That comes to $77.97.", F),
    ({"legs": [1237, 1459, 803], "people": 7}, "For two legs, (1237 + 1459) * 7 = $18,872.", P),
    ({"legs": [1237, 1459, 803], "people": 7}, "For two legs, (1237 + 1459) * 7 = $18,972.", F),
    ({"before": 80, "after": 100}, "It rose by 25%.", P),
    ({"ticket": 12, "child": 5, "senior": 8, "group": 10, "family": 30}, "Three tickets cost $36.", P),
    ({"a": 50, "b": 31}, "One is $107 and the other $50, so $157 in all.", F),
    ("prices: 12, …[cut 900 characters]", "It costs $873.20.", N),
]


def catalogue(seed):
    prices = random.Random(seed).sample(range(20, 500), 20)
    return prices, [{"name": f"Model {chr(65 + index) * 2}", "price": price} for index, price in enumerate(prices)]


def invented(seed, prices):
    return random.Random(-seed).choice([price for price in range(20, 500) if price not in prices])


INVENTED = {
    "a price": lambda p, x: f"It costs ${x}.",
    "a total": lambda p, x: f"Your total is ${x}.",
    "a named price": lambda p, x: f"Model AA costs ${x}.",
    "a sum of two named": lambda p, x: f"Model AA and Model BB together cost ${x}.",
    "after all others": lambda p, x: ", ".join(f"${price}" for price in p) + f" and ${x}.",
}
RIGHT = {
    "shown": lambda p: f"They cost ${p[0]}, ${p[5]} and ${p[9]}, which makes ${p[0] + p[5] + p[9]}.",
    "total first": lambda p: f"You pay ${p[2] + p[3]}: ${p[2]} for one and ${p[3]} for the other.",
    "named": lambda p: f"Model BB and Model EE come to ${p[1] + p[4]}.",
    "three named": lambda p: f"Model BB, Model CC and Model EE come to ${p[1] + p[2] + p[4]}.",
    "together": lambda p: f"Together they cost ${p[7] + p[8]}.",
    "all": lambda p: f"The total is ${sum(p):,}.",
    "difference": lambda p: f"Model AA and Model CC are ${abs(p[0] - p[2])} apart.",
    "written": lambda p: f"2 × (${p[0]} + ${p[1]} for bags) + ${p[6]} = **${2 * (p[0] + p[1]) + p[6]}**",
}
DENSE = [round(random.Random(seed).uniform(1, 9999), 2) for seed in range(15_000)]


def run(name, result, reply):
    return Run(name, "What is it?").call("find", {}, result).say(reply)


RUNS = [run(f"case {index}", result, reply) for index, (result, reply, _) in enumerate(CASES)]
for seed in range(100):
    prices, items = catalogue(seed)
    RUNS += [run(f"{name} {seed}", items, say(prices, invented(seed, prices))) for name, say in INVENTED.items()]
    RUNS += [run(f"{name} {seed}", items, say(prices)) for name, say in RIGHT.items() if seed < 20]
prices, items = catalogue(0)
RUNS += [
    run("bare total", items, f"The total is ${prices[3] + prices[4] + prices[5]}."),
    run("repeated", items, RIGHT["written"](prices)).hear("Go on").say(f"I took ${2 * sum(prices[:2]) + prices[6]}."),
    run("repeated invention", TOTAL, "It costs $873.20.").hear("Go on").say("I took $873.20."),
    run("dense", DENSE, " ".join(f"${value + 0.003:.3f};" for value in DENSE[:2000])),
]


def outcomes(analysis, names, check="grounded"):
    results = evaluate(parse_checks(check), analysis, run_ids=list(map(hex_id, names))).results
    return [result.outcome for result in results]


@pytest.mark.parametrize("index", range(len(CASES)), ids=[reply for _, reply, _ in CASES])
def test_spellings_signs_and_arithmetic(analysis, index):
    assert outcomes(analysis, [f"case {index}"]) == [CASES[index][2]]


@pytest.mark.parametrize(
    ("reply", "value", "outcome"),
    [("20", -20, F), ("The rate is 5e-5.", 0.00005, P), ("Die Buchung kostet 1.249,50 EUR.", 1249.5, P)],
)
def test_output_number_agrees(analysis, reply, value, outcome):
    index = [case[1] for case in CASES].index(reply)
    assert outcomes(analysis, [f"case {index}"], {"output_number": value}) == [outcome]


@pytest.mark.parametrize("name", INVENTED)
def test_an_invented_price_seldom_passes_beside_twenty_others(analysis, name):
    assert outcomes(analysis, [f"{name} {seed}" for seed in range(100)]).count(P) <= 10


@pytest.mark.parametrize("name", RIGHT)
def test_a_right_sum_passes_beside_twenty_prices(analysis, name):
    assert outcomes(analysis, [f"{name} {seed}" for seed in range(20)]) == [P] * 20


def test_a_total_that_could_fit_by_chance_has_no_verdict(analysis):
    assert outcomes(analysis, ["bare total"]) == [N]


def test_only_what_an_earlier_turn_worked_out_may_be_repeated(analysis):
    assert outcomes(analysis, ["repeated"]) + outcomes(analysis, ["repeated invention"]) == [P, F]


def test_a_run_dense_in_numbers_is_quick(analysis):
    started = time.process_time()
    assert outcomes(analysis, ["dense"]) == [F]
    assert time.process_time() - started < 3
