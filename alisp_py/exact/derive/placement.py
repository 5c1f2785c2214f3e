"""Which items each action and call needs, and on which form of the source to write them.

Each site first gets its own lists. A list then moves out to an enclosing choice if all the sites there can share it at
no cost in entries, which is how a person would write it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Mapping
from enum import Enum
from functools import cache, lru_cache, reduce
from itertools import count

import numpy as np

from alisp_py.diagnostics import Span
from alisp_py.exact.derive.signatures import Signatures
from alisp_py.exact.items.candidates import Candidates, Column
from alisp_py.exact.items.separation import refined, separate
from alisp_py.joint.keys import Keys
from alisp_py.joint.menus import Step
from alisp_py.joint.schemes import COMPLETION, EXTERNAL, REWARD
from alisp_py.language.compilation.linker import choices_in
from alisp_py.language.ir import PARTS, Action, Function, Site
from alisp_py.mdp.arrays import Ints
from alisp_py.syntax.annotations import with_annotations
from alisp_py.syntax.data import Located, elements
from alisp_py.syntax.reader import read

Written = dict[Span, dict[int, list[str]]]  # the items of each annotated part, for each form


class Extent(Enum):
    """How far a subroutine is annotated, coarsest first."""

    DROPPED = "its external values are dropped"
    POOLED = "equal external values are pooled"
    ALIKE = "external values and completions have the same items, so that they learn from the same steps"
    INSIDE = "only rewards and completions are pooled"
    REWARDS = "only rewards are"
    NONE = "nothing is"


ANNOTATED_PARTS = {Extent.INSIDE: 2, Extent.REWARDS: 1, Extent.NONE: 0}  # how many, if not all three


class Placement:
    """Plans for a program whose own file has no annotations, apart from pseudo-rewards."""

    def __init__(self, signatures: Signatures) -> None:
        self.signatures, self.proof, self.process = signatures, signatures.proof, signatures.proof.process
        self.source = self.process.task.source
        self._needs = cache(self._find_needs)
        self._columns = lru_cache(maxsize=1)(self._find_columns)  # a site's three parts are asked for in a row
        self._candidates = Candidates(self.process)
        self.top_level = {span: form for form, span in read(self.source)}
        self.sites: defaultdict[Span, list[Site]] = defaultdict(list)  # a macro call can stand for several
        for function in self.process.task.linked.running():
            for site in function.sites:
                if site.span.source is self.source and site.span not in self.top_level:
                    self.sites[site.span].append(site)
        keys, tables = Keys(self.process.menus), defaultdict[Hashable, int](count().__next__)
        steps = (isinstance(each, Step) and (each.site, keys.arguments(each)) for each in self.process.templates)
        self._table = np.array([tables[each] for each in steps])  # of each template

    @property
    def functions(self) -> list[Function]:
        """The subroutines that can be annotated, callees before their callers."""
        return list(dict.fromkeys(sites[0].function for sites in self.sites.values()))[::-1]

    def text(self, extents: Mapping[Function, Extent]) -> str:
        written, sequences = self._on_sites(extents), []
        for function in self.functions:
            if extents[function] is Extent.DROPPED and (found := self._body_to_drop(function)):
                body, is_sequence = found
                self._hoist(written, body, EXTERNAL, [])
                sequences += [body] * is_sequence
            for choice in self.outermost_choices(function):
                self._share(written, choice, extents[function])
        return with_annotations(self.source, {span: _clauses(lists) for span, lists in written.items()}, sequences)

    def _on_sites(self, extents: Mapping[Function, Extent]) -> Written:
        written: Written = {}
        # An annotation reaches the sites inside its form, so these must have their own first.
        for span in sorted(self.sites, key=lambda span: span.end - span.start):
            extent, inner = extents[self.sites[span][0].function], [each for each in written if span.holds(each)]
            written[span] = {
                part: items
                for part in (REWARD, COMPLETION, EXTERNAL)
                if (items := self._items(span, part, extent)) is not None
                and all(part in written[each] or not self._owners((each,), part) for each in inner)
            }
        return written

    def _share(self, written: Written, choice: Span, extent: Extent) -> None:
        """Moves out to a choice the lists that its sites can share."""
        held = [each for each in self.sites if choice.holds(each)]
        for part in (REWARD, COMPLETION, EXTERNAL):
            owning = tuple(each for each in held if self._owners((each,), part))
            if not owning or any(part not in written[each] for each in owning):
                continue
            if part == EXTERNAL and all(written[each][part] == [] for each in owning):
                self._hoist(written, choice, part, [])
            elif len(owning) > 1 and (shared := self._shared(owning, _separated(part, extent))) is not None:
                self._hoist(written, choice, part, shared)

    def _items(self, span: Span, part: int, extent: Extent) -> list[str] | None:
        if part >= ANNOTATED_PARTS.get(extent, len(PARTS)) or not self._owners((span,), part):
            return None
        if part == EXTERNAL and extent is Extent.DROPPED:
            return []
        found = self._needs((span,), _separated(part, extent))
        return found and found[0]

    def _shared(self, spans: tuple[Span, ...], parts: tuple[int, ...]) -> list[str] | None:
        """One list for all these sites, if that costs no more entries than their own lists."""
        together, apart = self._needs(spans, parts), [self._needs((span,), parts) for span in spans]
        return together[0] if together and together[1] <= sum(each[1] for each in apart if each) else None

    def _hoist(self, written: Written, holder: Span, part: int, items: list[str]) -> None:
        inner = [span for span in self.sites if holder.holds(span)]
        if items or all(written[span].get(part) == [] or not self._owners((span,), part) for span in inner):
            for span in inner:
                written[span].pop(part, None)
            written.setdefault(holder, {})[part] = items

    def _owners(self, spans: tuple[Span, ...], part: int) -> list[Site]:
        """The sites that store the part."""
        return [site for span in spans for site in self.sites[span] if part != REWARD or isinstance(site, Action)]

    def _find_needs(self, spans: tuple[Span, ...], parts: tuple[int, ...]) -> tuple[list[str], int] | None:
        """The best items that keep these parts apart at these sites, and how many entries they leave."""
        options, columns = self._columns(tuple(self._owners(spans, parts[0])))
        if not len(options):
            return [], 0
        tables = self._table[self.process.template[options]]
        low, high = map(np.vstack, zip(*(self.signatures.ranges(part, options) for part in parts), strict=True))
        found = separate(tables, low, high, columns, plainest=self.signatures.are_estimates)
        if found is None or found[0]:
            return found and (_with_implied_locals(found[0], tables, columns), found[1])
        if EXTERNAL not in parts or np.abs(self.proof.parts.external[options]).max() <= self.proof.slack:
            return found
        # An empty list would drop the value. Any item keeps it.
        sizes = {column.text: _count(refined(tables, column.codes)) for column in columns}
        return min((([text], size) for text, size in sizes.items()), key=lambda each: each[1], default=None)

    def _find_columns(self, sites: tuple[Site, ...]) -> tuple[Ints, list[Column]]:
        options = self.process.options_of(sites)
        return options, self._candidates.columns(sites, options) if len(options) else []

    def outermost_choices(self, function: Function) -> list[Span]:
        spans = {each.span for each in choices_in(function) if each.span.source is self.source} - {*self.top_level}
        return [
            span
            for span in sorted(spans, key=lambda span: span.start)
            if not any(other.holds(span) for other in (*(spans - {span}), *self.sites))
        ]

    def _body_to_drop(self, function: Function) -> tuple[Span, bool] | None:
        """The body, and whether it has several forms, if a choice holds no site on which to drop its exits."""
        bare = [span for span in self.outermost_choices(function) if not any(map(span.holds, self.sites))]
        form = self.top_level.get(function.span) if function.span else None
        if not (bare and isinstance(form, Located) and str(form.car) == "defun"):
            return None
        forms = [each.span for each in elements(form)[3:] if isinstance(each, Located) and str(each.car) != "declare"]
        body = Span(self.source, forms[0].start, forms[-1].end)
        return body, len(forms) > 1


def _with_implied_locals(items: list[str], tables: Ints, columns: list[Column]) -> list[str]:
    """If one local happens to tell another, as a target's y may tell its x, both are listed. It costs no entries."""
    listed = [column.codes for column in columns if column.is_local and column.text in items]
    tables = refined(tables, np.zeros_like(tables))
    groups = reduce(refined, listed, tables)

    def is_implied(codes: Ints) -> bool:
        return _count(refined(groups, codes)) == _count(groups) and _count(refined(tables, codes)) > _count(tables)

    return [each.text for each in columns if each.text in items or (each.is_local and is_implied(each.codes))]


def _count(groups: Ints) -> int:
    return int(groups.max()) + 1


def _separated(part: int, extent: Extent) -> tuple[int, ...]:
    """The parts whose values the items of this one must keep apart."""
    return (COMPLETION, EXTERNAL) if extent is Extent.ALIKE and part != REWARD else (part,)


def _clauses(lists: Mapping[int, list[str]]) -> list[str]:
    texts = {part: f"'({' '.join(items)})" if items else "nil" for part, items in sorted(lists.items())}
    if len(texts) == len(PARTS) and len(set(texts.values())) == 1:
        return [f":depends-on {texts[0]}"]
    return [f":{PARTS[part]}-depends-on {items}" for part, items in texts.items()]
