"""How far external values can be off when entries are pooled or dropped.

While the learner's choices are optimal, its errors obey linear equations. An entry of its own inherits the error
of what follows it. A dropped value is off by minus the true one. A pooled entry holds what some mixture of its
members backs up, and each option that reads it is off by that minus its own true value. Choosing the mixtures,
and among tied options, is a decision process: its best and worst values bound the errors.

`Errors` is that process, `Bounds` has its best and worst values, and a `Mixture` is one of its policies.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy import sparse

from alisp_py.exact.solver.decomposition import Parts
from alisp_py.exact.solver.solved import Solved
from alisp_py.joint.schemes import EXTERNAL
from alisp_py.mdp.arrays import NONE, Bools, Floats, Ints, ratio, selection, without_rows
from alisp_py.mdp.decision_process import Mdp
from alisp_py.mdp.graph import make_proper
from alisp_py.mdp.linear_system import LinearSystem
from alisp_py.mdp.policy_iteration import UnboundedError, extremes

MAX_ROUNDS = 20  # in the search for shared errors, after which the plain bounds serve
MAX_WORK = 300_000_000  # pairs of options times vertices
BLOCK = 4_000_000  # as many of those as are held at once


class Errors:
    """The vertices of `mdp` are the lifted nodes and then the pooled entries, whose rows are their members.

    An entry holds a call's value as of its return, so each option's `factor` scales what it backs up and reads.
    """

    def __init__(self, solved: Solved, factor: Floats) -> None:
        self.process = process = solved.process
        optimum, pool = solved.optimum, solved.entries.stored[EXTERNAL]
        self.lifted = lifted = solved.lifted
        self.factor, self.inverse = factor, ratio(np.ones(len(factor)), factor)
        self.reads_pool = pool.pooled & optimum.viable
        self.pooled, self.dropped = self.reads_pool & (self.inverse > 0), process.drops & optimum.viable
        self.members = pool.members[self.pooled[pool.members]]
        entries, firsts = np.unique(pool.entry[self.members], return_index=True)
        self.entry = np.searchsorted(entries, pool.entry)  # of each pooled option

        self.vertices, rows = len(lifted.node), len(lifted.option)
        # A row is cut where an option reads a pooled entry, or zero, and not what really follows it.
        self.cut = lifted.is_own & (self.pooled | self.dropped)[lifted.option]
        shape = rows, len(entries)
        readers = selection(lifted.own_row[self.pooled], self.entry[self.pooled], shape, factor[self.pooled])
        blocks = [
            [without_rows(lifted.transitions, self.cut), readers],
            [sparse.diags_array(self.inverse[self.members]) @ lifted.onward[self.members], None],
        ]
        ends = np.where(self.cut, self.dropped[lifted.option], process.mdp.ends[lifted.option])
        self.mdp = Mdp(
            np.concatenate([lifted.first[:-1], rows + firsts, [rows + len(self.members)]]),
            sparse.block_array(blocks, format="csr"),
            np.zeros(rows + len(self.members)),
            np.concatenate([ends, process.mdp.ends[self.members]]),
            np.ones(rows + len(self.members), bool),
        )
        stops = optimum.restful | ~process.mdp.offers(optimum.viable)
        self.may_rest = np.concatenate([stops[lifted.node], np.zeros(len(entries), bool)])

    def among(self, options: Bools) -> Mdp:
        """The process of errors when the learner keeps to these options."""
        return replace(self.mdp, usable=np.concatenate([options[self.lifted.option], np.ones(len(self.members), bool)]))

    def constants(self, read: Floats, backed_up: Floats) -> Floats:
        """Each row's own term, given the true external values of the options and of the members."""
        return np.concatenate(
            [np.where(self.cut, -read[self.lifted.option], 0.0), (backed_up * self.inverse)[self.members]]
        )

    def of_options(self, constants: Floats, errors: Floats) -> Floats:
        """The error of each option, given those of the vertices."""
        return (constants + self.mdp.transitions @ errors)[self.lifted.own_row]

    def choice(self, policy: Ints, members: Ints) -> Ints:
        """The row at each vertex, for a policy and one member's row for each entry, so that every path ends."""
        rows = np.where((policy == NONE)[self.lifted.node], NONE, self.lifted.rows(policy))
        allowed = self.among(self.process.mdp.marked(policy)).usable
        return make_proper(self.mdp, np.concatenate([rows, members]), allowed, shortest=True)

    @property
    def first_members(self) -> Ints:
        return self.mdp.first[self.vertices : -1]

    def fits(self, parts: Parts) -> bool:
        """Whether the options with pooled entries have the same factors there."""
        return np.allclose(parts.factor[self.reads_pool], self.factor[self.reads_pool], 1e-9, 0)


class Bounds:
    """By how little and how much each option's rank can exceed its Q, when its parts lie between `low` and `high`."""

    def __init__(self, errors: Errors, among: Bools, policy: Ints, low: Parts, high: Parts, slack: float) -> None:
        if not (errors.fits(low) and errors.fits(high)):
            raise UnboundedError("ties decide how long a call takes, and so how much of its entry it reads")
        self.errors, self.among, self.mdp, self.slack = errors, among, errors.among(among), slack
        highest = np.where(high.external - low.external > slack / 10, high.external, low.external)
        self.constants = errors.constants(highest, low.external), errors.constants(low.external, highest)
        self.start, self.pseudo = (
            errors.choice(policy, errors.first_members),
            (low.total_pseudo, high.total_pseudo),
        )
        self.vertices = extremes(self.mdp, self.constants, errors.may_rest, self.start)
        self.low, self.high = (
            errors.of_options(constants, vertices) + pseudo
            for constants, vertices, pseudo in zip(self.constants, self.vertices, self.pseudo, strict=True)
        )

    def at_nodes(self) -> list[Floats]:
        """The same for each node's value."""
        mdp = self.errors.process.mdp
        pseudos = -mdp.highest(-self.pseudo[0], self.among), mdp.highest(self.pseudo[1], self.among)
        return [
            errors[self.errors.lifted.own_vertex] + np.where(mdp.offers(self.among), pseudo, 0.0)
            for errors, pseudo in zip(self.vertices, pseudos, strict=True)
        ]

    def least_differences(self, these: Ints, those: Ints) -> Floats:
        """Lower bounds on the error of each of these options less that of its partner among those.

        Two options that lead to the same exits share the error of what follows, however uncertain it is. So each
        error is written as a linear form in the vertices whose choice matters, and shared terms cancel.
        """
        found = self.low[these] - self.high[those]
        if (found_free := self._free_vertices()) is None:
            return found
        free, solver, probes = found_free
        mdp, own_row, (lowest, highest) = self.mdp, self.errors.lifted.own_row, self.vertices
        forms = mdp.transitions[own_row[these]] - mdp.transitions[own_row[those]]
        samples = forms @ probes
        reach = np.zeros(len(these))
        varying = np.flatnonzero(np.ptp(samples, axis=1) > self.slack / 10)
        if len(varying) * mdp.size > MAX_WORK:
            reach[varying] = np.inf
        else:
            radii = np.where(free, highest - lowest, 0.0) / 2
            for block in np.array_split(varying, len(varying) * mdp.size // BLOCK + 1):
                reach[block] = radii @ np.abs(solver.solve(forms[block].toarray().T, trans="T"))
        own = self.constants[0][own_row[these]] - self.constants[1][own_row[those]]
        own += self.pseudo[0][these] - self.pseudo[1][those]
        return np.maximum(found, own + samples[:, 0] - reach)

    def _free_vertices(self) -> tuple[Bools, LinearSystem, Floats] | None:
        """Vertices such that, whatever their errors, all the rows of every other vertex agree.

        With them come the factored equations of the rest, and all the errors when theirs are central and arbitrary.
        Linear forms that agree at arbitrary points are the same form.
        """
        mdp, (lowest, highest) = self.mdp, self.vertices
        uncertain = mdp.offers(mdp.usable & (self.constants[0] != self.constants[1]))
        free = uncertain | self.errors.may_rest | (highest - lowest <= self.slack / 10)
        shares = np.column_stack([np.full(mdp.size, 0.5), np.random.default_rng(0).random((mdp.size, 3))])
        arbitrary = lowest[:, None] + shares * (highest - lowest)[:, None]
        for _ in range(MAX_ROUNDS):
            solver = LinearSystem(mdp.chain(np.where(free, NONE, self.start)))
            probes = solver.solve(np.where(free[:, None], arbitrary, self.constants[0][self.start, None]))
            gaps = np.abs(self.constants[0][:, None] + mdp.transitions @ probes - probes[mdp.owner]).max(axis=1)
            disagreeing = mdp.offers(mdp.usable & (gaps > self.slack / 10)) & ~free
            if not disagreeing.any():
                return free, solver, probes
            free = free | disagreeing
        return None


class Mixture:
    """The errors when the learner follows a policy and each pooled entry settles on one member."""

    def __init__(self, errors: Errors, policy: Ints, externals: Floats, members: Ints) -> None:
        self.errors = errors
        self.externals, self.choice = externals, errors.choice(policy, members)
        self.members = self.choice[errors.vertices :]
        self.constants = errors.constants(externals, externals)
        self.solver = LinearSystem(errors.mdp.chain(self.choice))
        self.at_vertices = self.solver.solve(np.where(self.choice == NONE, 0.0, self.constants[self.choice]))
        self.at_options = errors.of_options(self.constants, self.at_vertices)

    def influences(self, right: int, wrong: int) -> Floats:
        """How much each vertex's error adds to the wrong option's lead."""
        rows, own_row = self.errors.mdp.transitions, self.errors.lifted.own_row
        form = -rows[[own_row[right]]].toarray()[0]
        if wrong != NONE:
            form += rows[[own_row[wrong]]].toarray()[0]
        return self.solver.solve(form, trans="T")

    def worse_members(self, right: int, wrong: int, slack: float) -> Ints:
        """For each entry, the member that adds most to the wrong option's lead."""
        mdp = self.errors.mdp
        influences = self.influences(right, wrong)
        signs = np.sign(np.where(np.abs(influences) > 1e-12, influences, 0.0))
        harms = signs[mdp.owner] * (self.constants + mdp.transitions @ self.at_vertices)
        worst = mdp.greedy(harms, mdp.usable)[self.errors.vertices :]
        return np.where(harms[worst] > harms[self.members] + slack, worst, self.members)

    def partners(self) -> Ints:
        """For each pooled option, the member on which its entry has settled."""
        errors, found = self.errors, np.full(len(self.externals), NONE)
        found[errors.pooled] = errors.members[self.members[errors.entry[errors.pooled]] - len(errors.cut)]
        return found

    def harms(self, right: int, wrong: int) -> Floats:
        """What each option's own pooling or dropping adds to the wrong option's lead."""
        errors, rows = self.errors, self.choice[: self.errors.vertices]
        cut = (rows != NONE) & errors.cut[rows]
        weights = np.zeros(len(self.externals))
        weights[errors.lifted.option[rows[cut]]] = self.influences(right, wrong)[: errors.vertices][cut]
        weights[right] -= 1
        weights[wrong] += wrong != NONE
        held = np.where(errors.pooled, errors.factor * (self.externals * errors.inverse)[self.partners()], 0.0)
        return np.where(errors.pooled | errors.dropped, weights * (held - self.externals), 0.0)
