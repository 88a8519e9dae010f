"""How results read in a terminal and in a notebook."""

import html
import re
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
import sympy as sp

from hilbert import (
    Empirical,
    Exact,
    Law,
    MonteCarlo,
    NotEstimable,
    Quadrature,
    anova,
    column_space,
    infer,
    project,
    sandwich,
    simulate,
    verify,
)
from hilbert.distributions import Normal, Uniform
from hilbert.ground import table
from hilbert.ground.printing import blackboard, brief, latex, significant, text
from hilbert.ground.table import Displayed, Table

X, Y, mu = sp.symbols("X Y mu")
P = Law({X: Uniform(0, 1), Y: Normal(X**2, X)})
NAMES = [
    "<script>x</script>",
    "$x$",
    r"\(y\)",
    r"\begin{a}",
    "a_b^c",
    "50% & #1",
    "}{",
    "two\nlines",
    '" id="a',
]
TAGS = {"div", "p", "strong", "small", "span", "style", "table", "thead", "tbody", "tr", "th", "td"}


def formulas(result):
    return [html.unescape(f) for f in re.findall(r"\\\((.*?)\\\)", result._repr_html_())]


def row(result, name):
    return next(line.split()[1:] for line in repr(result).splitlines() if line.startswith(f"{name} "))


def test_a_small_fit_writes_out_its_normal_equations():
    fit = project(Y, Exact(P).span(1, X))
    assert repr(fit).splitlines() == [
        "Projection of Y on span(1, X)",
        "  [  1  1/2] [-1/6] = [1/3]",
        "  [1/2  1/3] [   1]   [1/4]",
        "      M        α        ν",
        "term  coef",
        "1     -1/6",
        "X        1",
        "In Exact(X, Y).",
    ]
    _, subspace, equations, *_ = formulas(fit)
    assert r"\operatorname{span}" in subspace
    assert sp.latex(sp.Matrix([sp.Rational(1, 3), sp.Rational(1, 4)])) in equations


def test_an_irrational_coefficient_stands_beside_its_decimals():
    fit = project(sp.exp(X), Exact(P).span(1))
    assert row(fit, "1") == ["E", "-", "1", "1.71828"]


def test_equations_that_are_not_those_of_the_terms_are_not_shown():
    H = Exact(P)
    assert "ν" not in repr(project(Y, H.span(1, X), instruments=[1, X**2]))


def test_solutions_are_listed_by_term():
    solutions = project(X, Exact(P).span(X, 2 * X)).solutions
    assert [row(solutions, term)[0] for term in ("X", "2*X")] == ["1/5", "2/5"]


def test_rounding_is_not_shown_as_a_number():
    H = Empirical({"X": [-0.3, -0.1, 0.1, 0.3], "Y": [0.1, 0.7, 0.7, 0.1 + 2e-17]})
    fit = project(Y, H.span(1, X))
    assert fit[X] != 0
    assert row(fit, "X")[0] == row(infer(fit), "X")[0] == "0"


def test_monte_carlo_coefficients_stop_at_the_digit_of_their_error():
    fit = project(Y, MonteCarlo(P, n=1024).span(1, X))
    shown = row(fit, "X")[0]
    assert float(shown) == pytest.approx(fit[X], abs=fit.error[1])
    assert len(shown) <= 6
    assert [significant(0.123456, error) for error in (0, 0.002, 0.2)] == [0.123456, 0.123, 0]


def test_p_values_have_two_digits():
    H = Empirical({"X": [0, 1, 2, 3], "Y": [1, 3, 4, 8]})
    result = infer(project(Y, H.span(1, X)), cov="classical")
    assert row(result, "X")[2:4] == ["5.19", "0.035"]  # scipy.stats.linregress: 5.1854, 0.03524


def test_words_go_left_and_numbers_right():
    shown = Table("T", ["", "word", "number"], [["a", "x", 1.5], ["体重", "longer", float("nan")]])
    assert repr(shown).splitlines()[1:] == [
        "      word    number",
        "a     x          1.5",
        "体重  longer     NaN",
    ]
    assert '<td style="text-align:left">x</td><td style="text-align:right">1.5</td>' in shown._repr_html_()


def test_large_results_abbreviate():
    rng = np.random.default_rng(0)
    design, responses = rng.normal(size=(3000, 200)), rng.normal(size=(3000, 40))
    long = sp.expand((1 + X + mu) ** 20)
    for result in (
        project(responses, design),
        project(responses, design).solutions,
        project(responses, column_space(design).perp),
        infer(project(responses[:, 0], design)),
        project(long, Exact(P).functions_of(X, Y).perp),
    ):
        lines = repr(result).splitlines()
        assert len(lines) < 35
        assert max(map(len, lines)) < 160
        assert "…" in repr(result)
        assert len(result._repr_html_()) < 15_000
    assert "(231 terms)" in brief(long)
    assert brief(sp.expand((sp.sqrt(2) - 1) ** 400)) == f"≈{(2**0.5 - 1) ** 400:.6g}"
    assert brief(sp.Rational(10**5000 + 1, 3 * 10**5000)) == "≈0.333333"


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.texts, self.plain = set(), [], []
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        assert {name for name, _ in attrs} <= {"class", "style", "data-text"}
        self.plain += [value for name, value in attrs if name == "data-text"]

    def handle_data(self, data):
        self.texts.append(data)


@pytest.mark.parametrize("name", NAMES)
def test_names_stay_text(name):
    frame = pd.DataFrame({name: [0, 1, 2, 4, 5], "y": [1, 3, 2, 7, 4]})
    H = Empirical(frame)
    fit = project("y", H.span(1, name))
    results = [fit, infer(fit), sandwich(fit), verify(fit), anova("y", H.span(1), fit.subspace)]
    results += [simulate(fit, 9, 5), project(frame["y"], frame[[name]]), project(name, H.functions_of("y"))]
    for result in results:
        page = Page(result._repr_html_())
        assert page.tags <= TAGS
        assert name.replace("\n", " ") in repr(result).replace("\n", " ")
        # MathJax looks for delimiters within one run of text at a time.
        for words in page.texts:
            outside = re.sub(r"\\\(\\displaystyle .*?\\\)", "", words)
            assert outside in ("$", "\\") or not set(outside) & set("$\\")
    escaped = latex(sp.Symbol(name))
    assert escaped in fit.subspace._repr_latex_()
    escaped = escaped.replace(r"{}^{\wedge}", "")
    assert set(re.findall(r"\\[a-z]+", escaped)) <= {r"\mathrm", r"\text", r"\backslash"}
    bare = re.sub(r"\\[#$%&_{} ]|\\backslash |\{[<>=\"]\}|\\text", "", escaped.removeprefix(r"\mathrm{")[:-1])
    assert not set(bare) & set("\\#$%&_{}<>^~")


def test_each_formula_carries_plain_text_for_viewers_without_mathjax():
    fit = project(Y, Exact(P).span(1, mu * X**2))
    plain = Page(fit._repr_html_()).plain
    assert len(plain) == len(formulas(fit))
    assert "X²·μ" in plain
    assert any(words in repr(fit) and words.endswith("ν") for words in plain)


def test_signs_are_tidied_in_formulas_and_left_alone_in_names():
    assert text(X**3 - X**4) == "X**3 - X**4"
    assert latex(1 - X) == "1 - X"
    assert blackboard(abs(sp.sqrt(mu) - X**2) * sp.E) == "e·|X² − √(μ)|"
    assert blackboard(2 * sp.Symbol("a**2 - b*c")) == "2·a**2 - b*c"


def test_letters_are_mathematics_and_words_are_not():
    names = ["beta_1", "X2", "y_obs", "income"]
    assert [latex(sp.Symbol(name)) for name in names] == [
        r"\beta_{1}",
        "X_{2}",
        r"\mathrm{y\_obs}",
        r"\mathrm{income}",
    ]
    assert r"\cdot" in latex(sp.Symbol("age") * sp.Symbol("income"))
    assert r"\cdot" not in latex(X * Y)


def test_spaces_subspaces_and_operators_are_typeset():
    H = Quadrature(P)
    U = H.span(1, X)
    assert repr(U.perp & H.functions_of(X)) == "span(1, X).perp & functions_of(X)"
    assert r"^{\perp} \cap L_2\left(X\right)" in (U.perp & H.functions_of(X))._repr_latex_()
    assert r"I - \Pi_{" in (1 - U.projector)._repr_latex_()
    assert "L_2" in H._repr_latex_()


def test_a_display_neither_refuses_nor_hangs(monkeypatch):
    class Refusing(Displayed):
        def _table(self):
            raise NotEstimable("Drop a term.")

    class Endless(Displayed):
        def _table(self):
            while True:
                pass

    monkeypatch.setattr(table, "_PATIENCE", 0.05)
    for show in (repr, Displayed._repr_html_):
        assert "Drop a term." in show(Refusing())
        assert "take long" in show(Endless())
