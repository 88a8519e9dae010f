"""Nested adaptive integration: each level splits its panels until its null rules find nothing."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from hilbert.ground.arrays import EPS, Array
from hilbert.ground.errors import BadInput, NotConverged
from hilbert.probability.quadrature.batches import Leaves, Owners, children_of, merged, null_weights, sum_by
from hilbert.probability.quadrature.nodes import Points
from hilbert.probability.quadrature.panels import Interval, Nodes
from hilbert.probability.quadrature.rule import MOST_INNER_NODES, Rule, names

Integrands = Callable[[Array, Any], Array]  # from the monomials' values and the weights, a row for each
NEGLIGIBLE = 1e-30  # a density so small that no outer integral can notice a failure there
_BLOCK = 2**17  # values held at once
_OUTER_BLOCK = 2**12
_MASS = 1e-10  # by how much a density may miss 1
_UNLIKELY = 1e-40  # a weight
_UNDERFLOW = np.float64(1e-295)


def means(values: Array, weights: Array) -> Array:
    return values * weights


def squares(values: Array, weights: Array) -> Array:
    """Where each function and its square are resolved, so are the products of two."""
    weighted = values * weights
    return np.concatenate([weighted * values, weighted[1:]])


class Integration:
    """The `sums` of the integrands, with their `sizes` (the sums of absolute values) and `errors`.

    There is a column for each point in `given`.
    """

    @np.errstate(all="ignore")
    def __init__(self, rule: Rule, integrands: Integrands, given: Points | None = None) -> None:
        rule.require_room()
        self.rule, self._integrands, self.tol = rule, integrands, rule.tol
        count = len(next(iter(given.values()))) if given else 1
        self._rows = len(integrands(np.ones((len(rule.group.monomials), 1)), np.ones(1)))
        self._keeps = integrands is squares
        self._only: tuple[Nodes, Array] | None = None  # the nodes and values, if one batch was all it took
        self.node_count, self._most = 0, rule.most_nodes
        if given:  # one hopeless point must not cost as much as a whole integral
            self._most = min(self._most, 10**5 + 500 * rule.least_nodes * count)
        self._inner_limit = sum(f.node_count for f in rule.computed) + MOST_INNER_NODES
        self._target, self._scale = rule.tol / (2 + rule.dimension), np.zeros((self._rows, count))
        # An inner integral is slowest where it matters least. Such points count as lost, until that shows.
        self._least_weight = _UNLIKELY * bool(rule.computed)
        self._run(Owners(given or {}, np.ones(count), np.ones(count), np.arange(count), np.ones(count)))

    def _run(self, roots: Owners) -> None:
        rule, tol = self.rule, self.tol
        for _ in range(3 + bool(rule.computed)):
            self._peak, self.lost = np.zeros(len(rule.group.monomials)), np.full(len(roots.mass), _UNDERFLOW)
            (self.sums, self.sizes, self.errors), self._leaves = self._level(0, roots)
            unsettled = ((self.errors > tol * self.sizes) & (self.sizes[0] > NEGLIGIBLE)).any()
            self.errors += (missed := self._integrands(self._peak[:, None], self.lost))
            if self._least_weight and (missed > tol / 10 * self.sizes).any():
                self._least_weight = 0
                continue
            if roots.points:  # a conditional mean may underflow at some of the points, and is then zero
                self.errors[self.errors < 1e-200 * self.sizes[0]] = 0
            if not unsettled or self.node_count > self._most / 3:
                break
            # Many small errors added up, or a node on a spike made the integral look larger than it is.
            self._target *= np.nan_to_num(self.sizes / self._scale, nan=1).clip(1e-6, 1).min() / 8

    @property
    @np.errstate(all="ignore")
    def reached(self) -> Array:
        """The largest relative error, for each given point."""
        worst: Array = np.where(self.errors == 0, 0, self.errors / self.sizes).max(axis=0)
        return np.where(
            np.isfinite(self.sizes).all(axis=0), np.nan_to_num(worst, nan=np.inf, posinf=np.inf), np.inf
        )

    def require_converged(self, where: Array | slice = slice(None)) -> None:
        if (reached := self.reached[where].max(initial=0)) <= self.tol:
            return
        axes, lost = names(self.rule.group.axes), self.lost[where].max()
        if lost > 1e-6 and self._peak.max() < 1e100:
            raise BadInput(
                f"it is undefined or infinite with positive probability, at some values of {axes}. "
                "Restrict it with sp.Piecewise, or change the law."
            )
        if not reached < 1:
            cause = (
                "did not settle: it may be infinite, or past the range of floats. Rescale it, or try Exact"
            )
        else:
            cause = (
                f"reached a relative error of {reached:.0e} with {self.node_count:,} nodes. Ask for a larger "
                "tol, give `apply` its breaks, or use MonteCarlo"
            )
        raise NotConverged(f"the integral over {axes} {cause}.")

    def _level(self, k: int, owners: Owners) -> tuple[Array, list[Leaves]]:
        """Sums, sizes and errors (3 × integrands × owners) over level k and those inside it."""
        level, count = self.rule.levels[k], len(owners.mass)
        totals, leaves = np.zeros((3, self._rows, count)), []
        step, todo = self._step(k, level.width), level.start(owners.points, count)
        if self.rule.scouts and isinstance(level, Interval) and todo.size:
            # In several dimensions most panels lie where nothing is left to find.
            sizes, owner = self._scout(k, todo, owners), todo[0].astype(int)
            self._raise_scale(owners.take(owner), sizes / 4)
            allowed = self._target * self._scale[:, owners.root[owner]] * owners.share[owner]
            # Where an integrand is vastly larger than usual it is also steep, and a scout sees too little.
            excess = (sizes / allowed) / (sizes[0] / allowed[0])
            empty = (sizes * np.fmax(np.sqrt(excess), 1) <= 1e-4 * allowed).all(axis=0)
            totals[2], todo = sum_by(owner[empty], sizes[:, empty], count), todo[:, ~empty]
        while todo.size:
            if todo.shape[1] > step:  # the heavy ones first, since they set the scale
                todo = todo[:, np.argsort(-abs(owners.mass[todo[0].astype(int)]), kind="stable")]
            rejected = []
            for start in range(0, todo.shape[1], step):
                panels = todo[:, start : start + step]
                owner = panels[0].astype(int)
                results, accepted, found = self._panels(k, panels, owners.take(owner))
                if count > 2 * len(owner):
                    present, index = np.unique(owner[accepted], return_inverse=True)
                    totals[..., present] += sum_by(index, results[..., accepted], len(present))
                else:
                    totals += sum_by(owner[accepted], results[..., accepted], count)
                leaves += [leaf._replace(owner=owner[leaf.owner]) for leaf in found]
                rejected.append(panels[:, ~accepted])
            self._raise_scale(owners, totals[1])
            todo = np.hstack(rejected)
            if todo.size and isinstance(level, Interval):
                todo = level.split(todo)
        return totals, leaves

    def _step(self, k: int, width: int) -> int:
        """How many panels to take at once."""
        return max((_BLOCK // self._rows if k == len(self.rule.levels) - 1 else _OUTER_BLOCK) // width, 1)

    def _scout(self, k: int, todo: Array, owners: Owners) -> Array:
        """Roughly the size of each panel."""
        found, step = [np.zeros((self._rows, 0))], self._step(k, self.rule.scouts[k].width)
        for start in range(0, todo.shape[1], step):
            panels = todo[:, start : start + step]
            own = owners.take(panels[0].astype(int))
            nodes, _ = self.rule.nodes(k, panels, own.points, own.mass, scout=True)
            if k == len(self.rule.levels) - 1:
                found.append(abs(self._terms(nodes, own)) @ nodes.counted)
                continue
            row, column = np.nonzero(nodes.weights)
            children = children_of(nodes, own, row, column)
            inner = self.rule.scouts[k + 1].start(children.points, len(row))
            sizes = self._scout(k + 1, inner, children)
            found.append(sum_by(row[inner[0].astype(int)], sizes, panels.shape[1]))
        return np.hstack(found)

    def _panels(self, k: int, panels: Array, owners: Owners) -> tuple[Array, Array, list[Leaves]]:
        """Each panel's results, whether it is accepted, and the leaves in those that are."""
        level = self.rule.levels[k]
        nodes, lost = self.rule.nodes(k, panels, owners.points, owners.mass)
        self._lose(owners, lost)
        results, leaves = np.zeros((3, self._rows, len(lost))), list[Leaves]()
        if innermost := level is self.rule.levels[-1]:
            terms = self._terms(nodes, owners)
            results[0], results[1] = terms @ nodes.counted, abs(terms) @ nodes.counted
        else:
            row, column = np.nonzero(nodes.weights)
            inner = np.zeros((3, self._rows, *nodes.weights.shape))
            if len(row):
                inner[..., row, column], leaves = self._level(k + 1, children_of(nodes, owners, row, column))
            terms, results = inner[0], inner @ nodes.counted
        self._raise_scale(owners, results[1])

        accepted, gain = np.ones(len(lost), bool), np.zeros(len(lost))
        if nodes.nulls is not None and isinstance(level, Interval):
            error, gain = self._error(terms, nodes.nulls)
            allowed = self._target * (results[1] + self._scale[:, owners.root] * (owners.share / 8))
            # An inner error looks like noise here, which no split would cure.
            allowed += (
                2 * results[2]
                + 8 * EPS * results[1]
                + self._integrands(self._peak[:, None], _UNDERFLOW / 100)
            )
            if self.node_count < self._most:
                accepted = ~((error > allowed).any(axis=0) & level.can_split(panels))
            results[2] += error
        if not self._keeps:
            return results, accepted, []
        if innermost:
            own = Leaves(owners.points, panels, owners.mass, gain, 0 * gain, np.arange(len(gain)))
            return results, accepted, [own.take(accepted & nodes.weights.any(axis=1))]
        null, kept = null_weights(nodes, gain)[row, column], accepted[row] & (nodes.counted[column] > 0)
        leaves = [leaf.take(kept[leaf.owner]) for leaf in leaves]
        leaves = [leaf._replace(null=leaf.null + null[leaf.owner], owner=row[leaf.owner]) for leaf in leaves]
        return results, accepted, merged(leaves)

    def _terms(self, nodes: Nodes, owners: Owners) -> Array:
        self.node_count += nodes.weights.size
        most, inner = self._most, sum(f.node_count for f in self.rule.computed)
        if self.node_count > 1.2 * most or inner > self._inner_limit:
            raise NotConverged(
                f"the integral over {names(self.rule.group.axes)} was not finished within the limit of "
                f"{most if inner <= self._inner_limit else MOST_INNER_NODES:,} nodes. Ask for a larger tol, "
                "or use MonteCarlo."
            )
        values, undefined = self._values(nodes)
        self._only = (nodes, values) if self.node_count == nodes.weights.size else None
        if undefined is not None:
            self._lose(owners, (undefined * abs(nodes.weights)) @ nodes.counted)
        counted = abs(values[..., : int(nodes.counted.sum())])
        self._peak = np.maximum(self._peak, counted.max(axis=(1, 2)))
        return self._integrands(values, nodes.weights)

    def _values(self, nodes: Nodes) -> tuple[Array, Array | None]:
        """Zero stands in for undefined values. Whether that matters is judged by their mass at the end."""
        if self._least_weight:
            skipped = abs(nodes.weights) < self._least_weight
            values = self.rule.values(nodes._replace(weights=np.where(skipped, 0, nodes.weights)))
            values[1:, skipped] = np.nan
        else:
            values = self.rule.values(nodes)
        if not nodes.weights.all():
            values[:, nodes.weights == 0] = 0
        if (finite := np.isfinite(values)).all():
            return values, None
        values[~finite] = 0
        return values, np.asarray(~finite.all(axis=0))

    def _error(self, terms: Array, nulls: Array) -> tuple[Array, Array]:
        """Each panel's error, and the factor by which it is below what the null rules find."""
        found = abs(terms @ nulls if nulls.ndim == 2 else np.einsum("kpn,pnr->kpr", terms, nulls))
        error = top = np.maximum(found[..., 0], found[..., 1])
        if self.rule.dimension > 2:
            # The rule has twice the degree of its null rules. Where they fall fast, claim part of that.
            fall = np.nan_to_num(top / np.maximum(found[..., 2], found[..., 3]), nan=1)
            error = top * np.clip((4 * fall) ** 3, 0.1 if self.rule.kinks.singular else 0.003, 1)
        gain = np.nan_to_num(error.sum(axis=0) / top.sum(axis=0), nan=1)
        return error + found[..., 4:].sum(axis=-1), gain

    def _raise_scale(self, owners: Owners, sizes: Array) -> None:
        """The sum over any disjoint panels is a lower bound on the whole."""
        total = sum_by(owners.root, np.where(owners.counted > 0, sizes, 0), self._scale.shape[1])
        self._scale = np.fmax(self._scale, total)

    def _lose(self, owners: Owners, mass: Array) -> None:
        if mass.any():
            self.lost = np.maximum(self.lost, sum_by(owners.root, mass * owners.counted, len(self.lost)))

    def frozen(self) -> Iterator[tuple[Array, Array, Array]]:
        """Blocks of the accepted rule: the monomials' values, the weights, and null weights."""
        k = len(self.rule.levels) - 1
        step = max(_BLOCK // self._rows // self.rule.levels[k].width, 1)
        for leaves in merged(self._leaves):
            for start in range(0, len(leaves.mass), step):
                block = leaves.take(slice(start, start + step))
                if self._only and len(self._only[0].weights) == len(block.mass):
                    nodes, values = self._only
                else:
                    nodes, _ = self.rule.nodes(k, block.panels, block.points, block.mass)
                    values = self._values(nodes)[0]
                used = (nodes.weights != 0) & (nodes.counted > 0)
                weights, null = nodes.weights[used], null_weights(nodes, block.gain) + block.null[:, None]
                yield values[:, used], weights, weights * null[used]


def integrate(rule: Rule, integrands: Integrands) -> Integration:
    """Over all the axes of a group, which must have the mass of a law."""
    integration = Integration(rule, integrands)
    integration.require_converged()
    mass = integration.sums[0, 0]
    if rule.group.weights and not mass:
        raise BadInput("the weight is zero with probability one. Give a weight that is positive somewhere.")
    if not rule.group.weights and abs(mass - 1) > max(_MASS, 10 * rule.tol):
        raise NotConverged(
            f"the probabilities of {names(rule.group.axes)} add up to {mass:.12g}, not to 1. Check the "
            "density, or write a mixture with a Finite coordinate."
        )
    return integration
