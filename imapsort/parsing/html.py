"""Extracts the visible text, hidden text and links of an HTML part."""

import re
from collections.abc import Mapping
from functools import lru_cache

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode

from imapsort.domain.obfuscation import remove_invisible_characters
from imapsort.parsing.css import match_style_sheets
from imapsort.parsing.declarations import convert_legacy_color
from imapsort.parsing.limits import MAX_HTML_ATTRIBUTES, MAX_LINK_CHARS, MAX_LINKS
from imapsort.parsing.styles import ComputedStyle, compute_style
from imapsort.parsing.text import PartText, find_text_links, normalize_whitespace

_BLOCK_TAGS = frozenset(
    "address article aside blockquote br button caption center dd details div dl dt fieldset figcaption figure "  # noqa: SIM905
    "footer form h1 h2 h3 h4 h5 h6 header hr legend li main marquee nav ol option p pre section summary table "
    "td textarea th tr ul".split()
)
_UNRENDERED_TAGS = frozenset(
    "-comment datalist desc iframe metadata noembed noframes script style template title".split()  # noqa: SIM905
)
_LINK_TAGS = frozenset({"a", "area"})
_BLOCK_SEPARATOR = "\f"  # Distinguishes a rendered line break from a newline in the source.
_TAG_DECLARATIONS = frozendict(a="color:#00e;", dialog="display:none;")
_BACKGROUND_ATTRIBUTES = (("bgcolor", "background-color:{};"), ("background", "background-image:url;"))
_PRESENTATION_ATTRIBUTES = frozendict(
    dict.fromkeys(("table", "tbody", "thead", "tfoot", "tr", "td", "th", "marquee"), _BACKGROUND_ATTRIBUTES),
    body=(*_BACKGROUND_ATTRIBUTES, ("text", "color:{};")),
    font=(("color", "color:{};"), ("size", "font-size:medium;")),
)
_STYLING_ATTRIBUTES = frozenset({"bgcolor", "background", "text", "color", "size", "hidden"})
_MAX_COLOR_CHARS = 128
_MAX_SINGLE_LINE_CHARS = 200
_MAX_CACHED_DECLARATION_CHARS = 1_000

# Standard HTML parsing takes quadratic time on very many attributes, on formatting elements that it reopens in each
# paragraph, and on repeated <body> tags. Documents that could be slow are rewritten first.
_MAX_UNCHECKED_CHARS = 25_000
_MAX_UNLIMITED_CHARS = 200_000
_MAX_REOPENED_TAGS = 100_000
_MAX_ATTRIBUTES_PER_TAG = 20
_POSSIBLY_LONG_TAG = (re.compile(r"<[^>]{4000}"), re.compile(r"""=\s*+(?:"[^"]*>|'[^']*>)"""))
_ATTRIBUTE = r"""[\s/]*+[^\s/>][^\s/>=]*+(?:\s*+=\s*+(?:"[^"]*+"|'[^']*+'|[^\s>]*+))?+"""
_RENAMED_TAG_PREFIX = "x-"
_RENAMED_TAG = "(?i:a|b|big|body|code|em|font|html|i|nobr|s|small|strike|strong|tt|u)"

_ROOT_STYLE = ComputedStyle()

_compute_cached_style = lru_cache(maxsize=2048)(compute_style)


def parse_html(source: str, tag_count: int) -> PartText:
    source = _limit_attributes(source, tag_count)
    is_renamed = _may_reopen_many_tags(source, tag_count)
    document = LexborHTMLParser(_rename_tags(source) if is_renamed else source, options=LexborDocumentOptions.WO_EVENTS)
    document_cost = max(tag_count, len(source) // 50)
    sheet_declarations = match_style_sheets(document, document_cost, _rename_type_selector if is_renamed else str)
    visible_pieces, hidden_pieces, anchors = _render_tree(document.root, sheet_declarations)
    lines = remove_invisible_characters("".join(visible_pieces)).replace("\n", " ").split(_BLOCK_SEPARATOR)
    text = "\n".join(filter(None, map(str.strip, lines)))
    links = [
        ("".join(href.strip()[:MAX_LINK_CHARS].split()), _get_label(visible_pieces[start:end]))
        for href, start, end in anchors
    ]
    if text_links := find_text_links(text):
        linked_texts = {value for link in links for value in link}
        links += [link for link in text_links if link[0] not in linked_texts]
    return PartText(text, " ".join(hidden_pieces), links, len(document.tags("img")))


def _get_label(pieces: list[str]) -> str:
    return normalize_whitespace("".join(pieces)[:MAX_LINK_CHARS])


def _limit_attributes(source: str, tag_count: int) -> str:
    if len(source) <= _MAX_UNCHECKED_CHARS:
        return source
    if len(source) <= _MAX_UNLIMITED_CHARS and not any(pattern.search(source) for pattern in _POSSIBLY_LONG_TAG):
        return source
    max_attributes = min(_MAX_ATTRIBUTES_PER_TAG, MAX_HTML_ATTRIBUTES // max(1, tag_count))
    tag = rf"(</?[a-zA-Z][^\s/>]*+(?:{_ATTRIBUTE}){{0,{max_attributes}}}+)(?:{_ATTRIBUTE})*+"
    return "".join(re.split(tag, source, flags=re.ASCII))  # Keeps the group, and is faster than substituting it.


def _may_reopen_many_tags(source: str, tag_count: int) -> bool:
    """In the worst case, each formatting element is reopened after each other tag."""
    if (tag_count // 2) ** 2 <= _MAX_REOPENED_TAGS:
        return False
    # The lookahead only saves time: it rejects the most frequent other tags before the slow alternation.
    formatting_count = len(re.findall(rf"<(?![/dp]|t[adr]|sp|im){_RENAMED_TAG}[\s/>]", source))
    return formatting_count * (tag_count - formatting_count) > _MAX_REOPENED_TAGS


def _rename_tags(source: str) -> str:
    for opener in ("<", "</"):
        source = re.sub(rf"{opener}(?={_RENAMED_TAG}[\s/>])", opener + _RENAMED_TAG_PREFIX, source)
    return source


def _rename_type_selector(compound: str) -> str:
    return re.sub(rf"^{_RENAMED_TAG}(?![\w-])", rf":is(\g<0>,{_RENAMED_TAG_PREFIX}\g<0>)", compound)


def _render_tree(
    node: LexborNode | None, sheet_declarations: Mapping[int, str]
) -> tuple[list[str], list[str], list[tuple[str, int, int]]]:
    """Return the visible text pieces, the hidden ones, and each link's href with its range of visible pieces.

    White space and line breaks have no effect at the start of a line, so most elements without text need no style.
    """
    visible: list[str] = []
    hidden: list[str] = []
    anchors: list[tuple[str, int, int]] = []
    is_line_start = True
    # An explicit stack, because nesting can exceed the recursion limit. It holds each tag's offset in `visible`.
    ancestors: list[tuple[LexborNode, str, int]] = []
    styles = [_ROOT_STYLE]  # Followed by those of the outermost ancestors, as far as they have been needed.

    def get_style() -> ComputedStyle:
        for element, tag, _ in ancestors[len(styles) - 1 :]:
            styles.append(_compute_element_style(styles[-1], element, tag, sheet_declarations))
        return styles[-1]

    while True:
        if node is None:
            if not ancestors:
                return visible, hidden, anchors
            if not is_line_start and ancestors[-1][1] in _BLOCK_TAGS and not get_style().is_removed:
                visible.append(_BLOCK_SEPARATOR)
                is_line_start = True
            if len(styles) > len(ancestors):
                styles.pop()
            node, tag, start = ancestors.pop()
            if tag in _LINK_TAGS and len(anchors) < MAX_LINKS and (href := node.attrs.get("href")):
                anchors.append((href, start, len(visible)))
        elif (text := node.text_content) is not None:
            if not (is_line_start and text.isspace()):
                style = get_style()
                if not style.is_text_hidden and not (style.are_lines_overprinted and _is_multiline(text)):
                    visible.append(text)
                    is_line_start = False
                elif not text.isspace():
                    hidden.append(text)
                elif not style.is_removed:
                    visible.append(" ")  # White space in the background color still separates words.
        elif (tag := node.tag or "") not in _UNRENDERED_TAGS:
            tag = tag.removeprefix(_RENAMED_TAG_PREFIX)
            ancestors.append((node, tag, len(visible)))
            if not is_line_start and tag in _BLOCK_TAGS and not get_style().is_removed:
                visible.append(_BLOCK_SEPARATOR)
                is_line_start = True
            node = node.first_child
            continue
        node = node.next


def _compute_element_style(
    parent: ComputedStyle, element: LexborNode, tag: str, sheet_declarations: Mapping[int, str]
) -> ComputedStyle:
    if parent.is_removed:
        return parent
    attributes = element.attributes
    declarations = sheet_declarations.get(element.mem_id, "") if sheet_declarations else ""
    if tag in _TAG_DECLARATIONS or not _STYLING_ATTRIBUTES.isdisjoint(attributes):
        declarations = _get_default_declarations(tag, attributes) + declarations
    if "style" in attributes:
        declarations += attributes["style"] or ""
    if not declarations:
        return parent
    is_cacheable = len(declarations) <= _MAX_CACHED_DECLARATION_CHARS
    return (_compute_cached_style if is_cacheable else compute_style)(parent, tag, declarations)


def _is_multiline(text: str) -> bool:
    return len(text.strip()) > _MAX_SINGLE_LINE_CHARS


def _get_default_declarations(tag: str, attributes: Mapping[str, str | None]) -> str:
    """Return the declarations that the tag and its presentational attributes imply. Any CSS overrides them."""
    declarations = ""
    if tag in _PRESENTATION_ATTRIBUTES:
        for name, template in _PRESENTATION_ATTRIBUTES[tag]:
            if value := attributes.get(name):
                declarations += template.format(convert_legacy_color(value[:_MAX_COLOR_CHARS]))
    elif tag in _TAG_DECLARATIONS and ("href" in attributes if tag == "a" else "open" not in attributes):
        declarations = _TAG_DECLARATIONS[tag]
    if "hidden" in attributes:
        declarations += "display:none;"
    return declarations
