"""Parses the CSS declarations that can affect visibility, and their lengths and colors.

A general CSS parser in Python takes several times as long as the rest of a newsletter's parsing.
"""

import re
import sys
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain

lazy from tinycss2 import color4  # type: ignore[import-untyped]

type Color = tuple[float, float, float, float]  # Red, green, blue and alpha, from 0 to 1.
type Variables = frozendict[str, str]  # Custom properties by name.

VIEWPORT_PIXELS = 1024
DEFAULT_FONT_PIXELS = 16.0

_DECLARATION = re.compile(
    r"\s*+(display|(?:content-)?visibility|opacity|filter|font(?:-size)?|(?:-webkit-text-fill-)?color|line-height"
    r"|(?:-webkit-)?background(?:-color|-image|-clip)?|overflow(?:-[xy])?|(?:max-)?(?:height|width)|position"
    r"|left|top|right|bottom|margin(?:-left|-top)?|text-indent|clip(?:-path)?|(?:-webkit-)?transform|scale|translate"
    r"|zoom|mso-hide|padding-(?:top|bottom)|--[\w-]++)\s*+:\s*+([^!]++)"
)
_VARIABLE_REFERENCE = r"var\(\s*+([\w-]++)\s*+,?([^()]*+)\)"
_NUMBER = r"[+-]?+(?:\d{1,12}+(?:\.\d++)?+|\.\d++)(?:e[+-]?\d{1,2})?+"
_LENGTH = re.compile(rf"(?:calc\(\s*+)?({_NUMBER})([a-z%]*+)(?:\s*+\))?")
_FONT_SHORTHAND_SIZE = rf"(?<![^ ])(?:{_NUMBER}[a-z%]++|0|(?:xx?-)?(?:small|large)|medium)(?![^ /])"
_PIXELS_PER_UNIT = frozendict(
    {"": 1, "px": 1, "pt": 4 / 3, "pc": 16, "in": 96, "cm": 37.8, "mm": 3.78, "q": 0.945, "rem": DEFAULT_FONT_PIXELS}
    | dict.fromkeys(("vw", "vh", "vmin", "vmax"), VIEWPORT_PIXELS / 100)
)
_FONT_SIZES_PER_UNIT = frozendict(em=1, ex=0.5, ch=0.5)
_FONT_SIZE_KEYWORDS = frozendict(
    {"xx-small": "9px", "x-small": "10px", "small": "13px", "smaller": "83%", "larger": "120%", "inherit": "100%"}
    | dict.fromkeys(("medium", "initial", "large", "x-large", "xx-large", "xxx-large"), "16px")
)
_DISPLAY_PREFIXES = ("none", "block", "inline", "table", "flex", "grid", "list-item", "contents", "flow", "-", "in")
_TRANSPARENT: Color = (0, 0, 0, 0)
_MAX_DECLARATION_CHARS = 300
_MAX_DECLARATIONS = 200  # On one element. Above this, only the last one of each property is evaluated.
_MAX_VARIABLES = 100


def remove_css_comments(source: str) -> str:
    return re.sub(r"(?s)/\*.*?(?:\*/|$)", "", source) if "/*" in source else source


def has_relevant_declaration(declarations: str) -> bool:
    return any(map(_parse_declaration, _split_declarations(declarations)))


def resolve_declarations(declarations: str, variables: Variables) -> tuple[dict[str, str], Variables]:
    """Return the winning value of each longhand property, and `variables` with the new custom properties."""
    sources = _split_declarations(declarations)
    if "!" in declarations:
        sources.sort(key=lambda source: "!" in source)
    if "--" in declarations:
        if len(variables) < _MAX_VARIABLES:
            longhands = (longhand for source in sources for longhand in _parse_declaration(source))
            variables |= {name: value for name, value in longhands if name.startswith("--")}
        sources = [_substitute_variables(source, variables) for source in sources]
    return dict(chain.from_iterable(map(_parse_declaration, sources))), variables


@lru_cache(maxsize=2048)
def parse_length(value: str, font_pixels: float = DEFAULT_FONT_PIXELS, base: float = VIEWPORT_PIXELS) -> float | None:
    """Return `value` in pixels, or None if it is not a length. A percentage is relative to `base`."""
    match = _LENGTH.fullmatch(value)
    if not match:
        return None
    number, unit = float(match[1]), match[2]
    if unit == "%":
        return number * base / 100
    if unit in _FONT_SIZES_PER_UNIT:
        return number * _FONT_SIZES_PER_UNIT[unit] * font_pixels
    return number * _PIXELS_PER_UNIT[unit] if unit in _PIXELS_PER_UNIT else None


@lru_cache(maxsize=512)
def parse_color(value: str) -> Color | None:
    """Return None for an invalid color, or one outside sRGB."""
    if value == "transparent":
        return _TRANSPARENT
    # HTML attributes and quirks mode accept hexadecimal without "#". This common case also avoids a slow import.
    if match := re.fullmatch(r"#?([0-9a-f]{6})|#([0-9a-f]{3})", value):
        red, green, blue = bytes.fromhex(match[1] or "".join(2 * digit for digit in match[2]))
        return red / 255, green / 255, blue / 255, 1
    color = color4.parse_color(value) if value.count("(") <= 1 else None
    if not isinstance(color, color4.Color) or color.space not in ("srgb", "hsl", "hwb"):
        return None
    channels = [min(1.0, max(0.0, channel or 0)) for channel in color.to("srgb").coordinates]
    return channels[0], channels[1], channels[2], color.alpha


@lru_cache(maxsize=256)
def convert_legacy_color(attribute: str) -> str:
    """Convert an HTML color attribute to CSS. The HTML standard reads any typo, such as "#00000", as some color."""
    value = attribute.strip().lower()
    if not value or parse_color(value):
        return value
    digits = re.sub("[^0-9a-f]", "0", value.removeprefix("#")) or "0"
    width = -(-len(digits) // 3)
    channels = [digits.ljust(3 * width, "0")[start : start + width][-8:] for start in range(0, 3 * width, width)]
    while len(channels[0]) > 2 and all(channel.startswith("0") for channel in channels):
        channels = [channel[1:] for channel in channels]
    return "#" + "".join(channel[:2].zfill(2) for channel in channels)


def _split_declarations(declarations: str) -> list[str]:
    source = remove_css_comments(declarations)
    if "\\" in source:
        source = re.sub(r"\\(?:([0-9a-fA-F]{1,6})\s?|(.))", _replace_escape, source)
    sources = source.lower().split(";")
    if len(sources) > _MAX_DECLARATIONS:
        sources = list({(source.partition(":")[0].strip(), "!" in source): source for source in sources}.values())
        sources = list(filter(_DECLARATION.match, sources))[-_MAX_DECLARATIONS:]
    if len(source) > _MAX_DECLARATION_CHARS:
        sources = [
            source if len(source) <= _MAX_DECLARATION_CHARS else _truncate_declaration(source) for source in sources
        ]
    return sources


def _truncate_declaration(declaration: str) -> str:
    """Bound the size of a cache key."""
    return " ".join(declaration.split())[:_MAX_DECLARATION_CHARS]


def _replace_escape(match: re.Match[str]) -> str:
    return match[2] or chr(min(int(match[1], 16), sys.maxunicode))


def _substitute_variables(declaration: str, variables: Variables) -> str:
    return _truncate_declaration(
        re.sub(_VARIABLE_REFERENCE, lambda match: variables.get(match[1], match[2]), declaration)
    )


@lru_cache(maxsize=4096)
def _parse_declaration(declaration: str) -> tuple[tuple[str, str], ...]:
    """Return the longhand properties that `declaration` sets. Mail repeats the same few hundred declarations."""
    match = _DECLARATION.match(declaration)
    return tuple(_generate_longhands(match[1], " ".join(match[2].split()))) if match else ()


def _generate_longhands(name: str, value: str) -> Iterator[tuple[str, str]]:
    """Yield nothing for an invalid value, which does not override an earlier declaration."""
    match name:
        case "font":
            if "var(" in value:
                yield "font-size", "16px"
            elif size := re.search(_FONT_SHORTHAND_SIZE, value):
                yield from _generate_longhands("font-size", size[0])
                line_height = re.match(r" ?/ ?(\S+)", value[size.end() :])
                yield "line-height", line_height[1] if line_height else "normal"
        case "font-size":
            size_value = _FONT_SIZE_KEYWORDS.get(value, "16px" if value.startswith(("clamp(", "max(")) else value)
            if parse_length(size_value) is not None and not size_value.startswith("-"):
                yield name, size_value
            elif value.startswith(("calc(", "min(", "var(")):
                yield name, "16px"
        case "background":
            has_image = "url(" in value or "gradient(" in value
            colors = [token for token in re.findall(r"[\w#]++(?:\([^)]*+\))?", value) if parse_color(token)]
            yield "background-image", "url" if has_image else "none"
            yield "background-color", colors[0] if colors else "transparent"
        case "color" | "-webkit-text-fill-color" | "background-color":
            if value in ("inherit", "unset"):
                yield name, "transparent" if name == "background-color" else "currentcolor"
            elif value == "currentcolor" or "(" in value or parse_color(value):
                yield name, value
            elif value in ("initial", "windowtext") and name == "color":
                yield name, "#000"
        case "margin":
            sides = value.split() or ["0"]
            yield "margin-top", sides[0]
            yield "margin-left", sides[3] if len(sides) > 3 else sides[min(1, len(sides) - 1)]
        case "overflow" | "overflow-x" | "overflow-y":
            yield "overflow", value  # Clipping one axis makes the other scroll.
        case "display":
            if value.startswith((*_DISPLAY_PREFIXES, "var(")):
                yield name, value
        case "visibility":
            if value in ("visible", "hidden", "collapse"):
                yield name, value
        case _:
            yield name.removeprefix("-webkit-"), value
