import math
from itertools import combinations, product

import numpy as np
import pytest
from pytest import approx  # noqa: PT013

from core.belief.query import ask
from core.belief.tables import Joint, Network, Outcome, Row, Table
from core.errors import InputError, TooLargeError


def coin(name, p=0.5):
    return Table(name, {"0": 1 - p, "1": p})


def child(name, parents, chance):
    """A binary variable that is 1 with probability `chance(*states of its parents)`."""
    rows = [
        Row(
            dict(zip(parents, map(str, bits), strict=True)), coin(name, chance(*bits)).probabilities
        )
        for bits in product((0, 1), repeat=len(parents))
    ]
    return Table(name, rows=rows)


def random_network(rng):
    """Tables with some zeros in them, and the full joint table that they multiply to."""
    states = {name: "xyz"[: rng.choice([1, 2, 2, 3])] for name in "abcdefg"}
    tables = []
    for index, name in enumerate(states):
        parents = [other for other in list(states)[:index] if rng.random() < 0.4]
        rows = []
        for key in product(*(states[parent] for parent in parents)):
            weights = rng.multinomial(8, rng.dirichlet(np.full(len(states[name]), 2))) / 8
            rows.append(
                Row(
                    dict(zip(parents, key, strict=True)),
                    dict(zip(states[name], weights, strict=True)),
                )
            )
        tables.append(Table(name, rows=rows))
    outcomes = []
    for key in product(*states.values()):
        values = dict(zip(states, key, strict=True))
        terms = (
            row.probabilities[values[table.variable]]
            for table in tables
            for row in table.rows
            if row.given.items() <= values.items()
        )
        outcomes.append(Outcome(values, math.prod(terms)))
    return [tables[index] for index in rng.permutation(len(tables))], outcomes


def total(outcomes, values):
    return sum(row.probability for row in outcomes if values.items() <= row.values.items())


@pytest.mark.parametrize("seed", range(30))
def test_variable_elimination_equals_the_full_joint_table(seed):
    rng = np.random.default_rng(seed)
    tables, outcomes = random_network(rng)
    seen = outcomes[rng.choice(len(outcomes), p=[row.probability for row in outcomes])].values
    given = {name: state for name, state in seen.items() if rng.random() < 0.3}
    query = rng.permutation(list(seen))[: rng.integers(1, 5)].tolist()
    evidence = total(outcomes, given)
    left = [row for row in outcomes if given.items() <= row.values.items()]
    for model in (Network(tables), Joint(outcomes)):
        answer = ask(model, query, given)
        assert answer.evidence_probability == approx(evidence, rel=1e-12)
        assert sum(row.probability for row in answer.joint) == approx(1)
        for row in answer.joint:
            assert row.probability == approx(total(left, row.values) / evidence, abs=1e-13)
        for name in query:
            for state, probability in answer.marginals[name].items():
                assert probability == approx(total(left, {name: state}) / evidence, abs=1e-13)


def test_independence():
    model = Network([coin("a"), coin("b"), child("xor", "ab", lambda a, b: a ^ b)])
    assert ask(model, ["a", "b"], {}).independent
    assert ask(model, ["a", "xor"], {}).independent
    assert not ask(model, ["a", "b", "xor"], {}).independent
    assert not ask(model, ["a", "b"], {"xor": "1"}).independent
    rare = Network([coin("a", 1e-15), child("b", "a", lambda a: 0.5 if a else 1e-15)])
    assert not ask(rare, ["a", "b"], {}).independent


def test_every_marginal_of_a_long_chain():
    links = [child(f"x{k + 1}", [f"x{k}"], lambda x: 0.99 if x else 0.01) for k in range(199)]
    answer = ask(Network([coin("x0"), *links]), [f"x{k}" for k in range(200)], {"x120": "1"})
    found = [marginal["1"] for marginal in answer.marginals.values()]
    assert found == approx((1 + 0.98 ** np.abs(np.arange(200) - 120)) / 2, rel=1e-12)
    assert answer.joint is None
    assert [notice.code for notice in answer.warnings] == ["joint_too_large"]


def test_evidence_that_underflows_and_then_swings_back():
    signs = [child(f"s{k}", "h", lambda h: 0.9 if h else 0.1) for k in range(2001)]
    given = {f"s{k}": "1" if k <= 1000 else "0" for k in range(2001)}
    answer = ask(Network([coin("h"), *signs]), ["h"], given)
    assert answer.marginals["h"]["1"] == approx(0.9, rel=1e-9)
    assert answer.log_evidence_probability == approx(1000 * math.log(0.09) + math.log(0.5))
    assert [notice.code for notice in answer.warnings] == ["underflow"]


def test_a_hub_is_eliminated_last():
    spokes = [child(f"s{k}", ["hub"], lambda hub: 0.75 if hub else 0.25) for k in range(100)]
    answer = ask(Network([coin("hub"), *spokes]), [table.variable for table in spokes], {"s0": "1"})
    assert answer.marginals["s9"]["1"] == approx(0.625)


def test_a_dense_network_is_refused_only_if_the_question_needs_it():
    roots = [f"r{k}" for k in range(30)]
    pairs = [
        child(a + b, [a, b], lambda x, y: 0.1 + 0.8 * x * y) for a, b in combinations(roots, 2)
    ]
    model = Network([*map(coin, roots), *pairs])
    answer = ask(model, [table.variable for table in pairs], {})
    assert [marginal["1"] for marginal in answer.marginals.values()] == approx([0.3] * len(pairs))
    with pytest.raises(TooLargeError):
        ask(model, ["r0"], {table.variable: "1" for table in pairs})


def test_impossible_evidence_is_refused_by_name():
    model = Network([coin("a"), child("b", "a", lambda a: a), coin("c"), coin("never", 0)])
    with pytest.raises(InputError, match="b = 0 has probability 0 together with a = 1,"):
        ask(model, ["c"], {"a": "1", "b": "0", "c": "1"})
    with pytest.raises(InputError, match="never = 1 has probability 0, so"):
        ask(model, ["c"], {"a": "1", "never": "1"})


@pytest.mark.parametrize(
    ("tables", "cause"),
    [
        ([child("a", "b", float), child("b", "a", float)], "cycle: a → b → a"),
        ([Table("a", {"0": 0.5, "1": 0.4})], "'a' sum to 0.9"),
        ([Table("a", {"0": 1.5, "1": -0.5})], "'a' include 1.5"),
        ([coin("a"), coin("a")], "'a' has two tables"),
        ([child("a", "b", float)], "variable 'b'"),
        ([coin("b"), Table("a", rows=[Row({"b": "0"}, {"x": 1})])], "'a' has no row for b = 1"),
        ([coin("b"), Table("a", rows=[Row({"b": "0"}, {"x": 1})] * 2)], "two rows for 'a' given b"),
        ([coin("b"), Table("a", rows=[Row({"b": "2"}, {"x": 1})])], "'b' has no state '2'"),
        ([Table("a")], "Give 'a'"),
    ],
)
def test_a_bad_network_is_refused_by_name(tables, cause):
    with pytest.raises(InputError, match=cause):
        Network(tables)


@pytest.mark.parametrize(
    ("outcomes", "cause"),
    [
        ([], "sum to 0"),
        ([Outcome({"a": "0"}, 0.5)] * 2, "a = 0 twice"),
        ([Outcome({"a": "0"}, 0.5), Outcome({"a": "1", "b": "1"}, 0.5)], "differ in 'b'"),
    ],
)
def test_a_bad_joint_table_is_refused(outcomes, cause):
    with pytest.raises(InputError, match=cause):
        Joint(outcomes)
