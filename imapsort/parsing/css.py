"""Matches a document's style sheets against its elements."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from imapsort.parsing.declarations import VIEWPORT_PIXELS, has_relevant_declaration, parse_length, remove_css_comments
from imapsort.parsing.limits import MAX_SELECTOR_COST, MAX_STYLE_RULES

_THROUGH_BRACE = re.compile(r"([^{}]*+)([{}]|$)")
_BRACKETED = r"\((?:[^()]|\([^()]*+\))*+\)|\[[^\]]*+\]"
_SELECTOR = re.compile(rf"(?:[^,(\[]++|{_BRACKETED})++")
_COMPOUND = re.compile(rf"\s*+([>+~]?)\s*+((?:[^\s>+~(\[]++|{_BRACKETED})++)")
_CLASS_OR_ID = re.compile(r"[.#]([\w-]++)(?!\\)")
# :has(), and a combinator inside :is() or :not(), make the selector engine backtrack.
_NESTED_COMBINATOR = r":has\(|:(?!nth)[a-z-]++\(.*[^\s,(](?:\s*+[>+~]|\s++[^\s,)]).*\)"
_MEDIA_FEATURE = r"\(\s*+([a-z-]++)\s*+(?:([:<>=])=?\s*+([^)]*+))?\)"
_MAX_SELECTOR_CHARS = 300
_MAX_SELECTOR_LIST_CHARS = 5_000
_MAX_DECLARATION_CHARS = 4_000  # From style sheets, for one element.
_MAX_CACHED_SHEET_CHARS = 30_000
_MAX_MEDIA_QUERY_CHARS = 500
_MATCH_COST = 20  # Handling a matched element in Python, relative to visiting one in the selector engine.

type ElementIds = set[int]


class _Selector(NamedTuple):
    specificity: tuple[int, int, int]
    compounds: list[tuple[str, str]]  # Each compound selector, with the combinator that precedes it.
    required_names: frozenset[str]  # Classes and ids that the document must contain.


def match_style_sheets(
    document: LexborHTMLParser, document_cost: int, rename_tag: Callable[[str], str]
) -> dict[int, str]:
    """Return the declarations that apply to each element, keyed by `mem_id`, in ascending order of precedence.

    `document_cost` estimates one traversal of `document`. `rename_tag` adapts a compound selector to renamed tags.
    """
    sheets = [node.text() for node in document.tags("style") if _matches_media(node.attributes.get("media") or "all")]
    if not sheets:
        return {}
    is_cacheable = sum(map(len, sheets)) <= _MAX_CACHED_SHEET_CHARS
    rules = (_compile_cached_sheets if is_cacheable else _compile_sheets)(*sheets)
    names = _collect_names(document)
    matcher = _SelectorMatcher(document, document_cost, rename_tag)
    matched: dict[int, str] = {}
    for selector, declarations in rules:
        if selector.required_names <= names:
            for element_id in matcher.match_selector(selector):
                matched[element_id] = (matched.get(element_id, "") + declarations)[-_MAX_DECLARATION_CHARS:]
    return matched


def _compile_sheets(*sheets: str) -> list[tuple[_Selector, str]]:
    """Return each selector with its declarations, in ascending order of precedence."""
    rules = (
        (_parse_selector(source), declarations)
        for sheet in sheets
        for selector_list, declarations in _parse_rules(sheet)
        for source in _SELECTOR.findall(selector_list)
        if len(source) <= _MAX_SELECTOR_CHARS
    )
    return sorted(islice(rules, MAX_STYLE_RULES), key=lambda rule: rule[0].specificity)


_compile_cached_sheets = lru_cache(maxsize=32)(_compile_sheets)  # A sender repeats its template.


def _collect_names(document: LexborHTMLParser) -> set[str]:
    names = [f"{node.attrs.sget('class')} {node.id or ''}" for node in document.css("[class],[id]")]
    return set(" ".join(names).lower().split())


def _parse_rules(sheet: str) -> Iterator[tuple[str, str]]:
    """Yield the selector list and declarations of each rule that can affect visibility on a desktop screen."""
    source = remove_css_comments(sheet).replace("<!--", "").replace("-->", "")
    open_blocks: list[tuple[str, bool]] = []  # Each block's prelude, and whether its content applies.
    for match in islice(_THROUGH_BRACE.finditer(source), 2 * MAX_STYLE_RULES):
        text, brace = match.groups()
        if brace == "{":
            prelude = text.rpartition(";")[2].strip()
            is_applied = not open_blocks or (open_blocks[-1][1] and open_blocks[-1][0].startswith("@"))
            open_blocks.append((prelude, is_applied and (not prelude.startswith("@") or _matches_at_rule(prelude))))
        elif open_blocks:
            prelude, is_applied = open_blocks.pop()
            if is_applied and not prelude.startswith("@") and has_relevant_declaration(text):
                yield prelude[:_MAX_SELECTOR_LIST_CHARS], f"{text[:_MAX_DECLARATION_CHARS]};"


def _matches_at_rule(prelude: str) -> bool:
    prelude = prelude.lower()
    if prelude.startswith("@media"):
        return _matches_media(prelude.removeprefix("@media"))
    return prelude.startswith(("@supports", "@layer")) and not prelude.startswith("@supports not")


def _matches_media(query_list: str) -> bool:
    return any(map(_matches_media_query, query_list[:_MAX_MEDIA_QUERY_CHARS].lower().split(",")))


@lru_cache(maxsize=256)
def _matches_media_query(query: str) -> bool:
    """Evaluate `query` for a desktop screen in light mode. Newsletters repeat their content for other devices."""
    keywords = set(re.sub(r"\([^)]*+\)", " ", query).split())
    is_match = keywords <= {"only", "not", "and", "all", "screen"} and all(
        _matches_media_feature(*feature) for feature in re.findall(_MEDIA_FEATURE, query)
    )
    return is_match != ("not" in keywords)


def _matches_media_feature(name: str, operator: str, value: str) -> bool:
    is_minimum = "min-" in name or operator == ">"
    if name.endswith(("width", "height")) and (pixels := parse_length(value.strip())) is not None:
        is_maximum = "max-" in name or operator == "<"
        return pixels <= VIEWPORT_PIXELS if is_minimum else is_maximum and pixels >= VIEWPORT_PIXELS
    if is_minimum:
        return value.strip() in ("0", "1", "1dppx")
    return value.strip() in ("light", "landscape", "hover", "fine", "no-preference") or name == "color"


@lru_cache(maxsize=1024)
def _parse_selector(source: str) -> _Selector:
    compounds = [] if "(" in source and re.search(_NESTED_COMBINATOR, source.lower()) else _COMPOUND.findall(source)
    unbracketed = re.sub(_BRACKETED, "", source)
    id_count = unbracketed.count("#")
    class_count = unbracketed.count(".") + unbracketed.count(":") + source.count("[")
    type_count = sum(compound[0].isalpha() for _, compound in compounds)
    required_names = frozenset(_CLASS_OR_ID.findall(unbracketed.lower()))
    return _Selector((id_count, class_count, type_count), compounds, required_names)


class _SelectorMatcher:
    """Matches compound selectors with the selector engine, and combines the results from left to right.

    The engine's own combinators backtrack: `x div div` takes over a minute on 3,000 nested elements.
    """

    def __init__(self, document: LexborHTMLParser, document_cost: int, rename_tag: Callable[[str], str]) -> None:
        self._document = document
        self._document_cost = document_cost
        self._rename_tag = rename_tag
        self._remaining_cost = MAX_SELECTOR_COST
        self._nodes_by_compound: dict[str, list[LexborNode]] = {}

    def match_selector(self, selector: _Selector) -> ElementIds:
        matched: ElementIds = set()
        for index, (combinator, compound) in enumerate(selector.compounds):
            if self._remaining_cost <= 0 or (index and not matched):
                return set()
            nodes = self._match_compound(compound)
            self._remaining_cost -= _MATCH_COST * len(nodes)
            matched = self._filter_related(nodes, combinator, matched) if index else {node.mem_id for node in nodes}
        return matched

    def _match_compound(self, compound: str) -> list[LexborNode]:
        if compound not in self._nodes_by_compound:
            # A positional pseudo-class counts the siblings of each element.
            cost = (1 + compound.count(",") + compound.count(":")) * self._document_cost
            cost += compound.lower().count(":nth-") * self._document_cost**2 // 20
            nodes = []
            if cost <= self._remaining_cost:
                self._remaining_cost -= cost
                try:
                    nodes = self._document.css(self._rename_tag(compound))
                except SelectolaxError:  # A pseudo-element or a syntax error: it selects no text.
                    nodes = []
            self._nodes_by_compound[compound] = nodes
        return self._nodes_by_compound[compound]

    def _filter_related(self, nodes: list[LexborNode], combinator: str, left_ids: ElementIds) -> ElementIds:
        """Return the ids of the `nodes` that `combinator` relates to an element in `left_ids`."""
        get_neighbor = _get_previous_element if combinator in ("+", "~") else _get_parent
        if combinator in (">", "+"):
            return {node.mem_id for node in nodes if (other := get_neighbor(node)) and other.mem_id in left_ids}
        reaches_left = dict.fromkeys(left_ids, True)  # Memoized, so that each element is visited once.
        related_ids = set()
        for node in nodes:
            path = []
            other = get_neighbor(node)
            while other is not None and other.mem_id not in reaches_left:
                path.append(other.mem_id)
                other = get_neighbor(other)
            is_related = other is not None and reaches_left[other.mem_id]
            reaches_left.update(dict.fromkeys(path, is_related))
            self._remaining_cost -= _MATCH_COST * (1 + len(path))
            if is_related:
                related_ids.add(node.mem_id)
        return related_ids


def _get_parent(node: LexborNode) -> LexborNode | None:
    return node.parent


def _get_previous_element(node: LexborNode) -> LexborNode | None:
    sibling = node.prev
    while sibling is not None and not sibling.is_element_node:
        sibling = sibling.prev
    return sibling
