"""Computes from CSS declarations whether an element's text is visible.

An unsupported value counts as visible, so that the classifier and trusted words never miss displayed text.
"""

import re
from collections.abc import Mapping

from msgspec import Struct

from imapsort.parsing.declarations import (
    DEFAULT_FONT_PIXELS,
    VIEWPORT_PIXELS,
    Color,
    Variables,
    parse_color,
    parse_length,
    resolve_declarations,
)

MIN_FONT_PIXELS = 6  # The smallest size that legal footers use.
MIN_COLOR_DISTANCE = 0.14  # In any one channel: #ddd on white is below it, and #ccc is above.
MAX_COLLAPSED_PIXELS = 3
MIN_OFFSCREEN_PIXELS = 500  # Towards the left or top. In the other directions, twice the viewport.

_SIZES = ("width", "height", "max-width", "max-height")
_OFFSETS = ("left", "top", "right", "bottom", "margin-left", "margin-top", "text-indent")
_TRANSFORMS = frozenset({"transform", "scale", "translate", "zoom"})
_FUNCTION = r"([a-z3]++)\(([^()]*+)\)"


class ComputedStyle(Struct, frozen=True, cache_hash=True, gc=False):
    """The values that an element passes to its descendants. It is a cache key, which is hashed for each element."""

    is_text_hidden: bool = False  # Derived from the other fields.
    is_removed: bool = False  # Not rendered, clipped or off screen. No descendant can override it.
    is_invisible: bool = False
    is_hidden_in_outlook: bool = False
    is_in_link: bool = False
    are_lines_overprinted: bool = False  # Legible only if the text fits on one line.
    font_pixels: float = DEFAULT_FONT_PIXELS
    scale: float = 1
    opacity: float = 1
    color: Color | None = (0, 0, 0, 1)  # None if a gradient or an image fills the text.
    background: Color | None = (1, 1, 1, 1)  # None behind an image.
    variables: Variables = frozendict()


def compute_style(parent: ComputedStyle, tag: str, declarations: str) -> ComputedStyle:
    """Apply `declarations`, given in ascending order of precedence, to an element inside `parent`."""
    values, variables = resolve_declarations(declarations, parent.variables)
    font_pixels = parent.font_pixels
    if "font-size" in values:
        font_pixels = parse_length(values["font-size"], font_pixels, font_pixels) or 0
    color = parent.color
    if (color_value := values.get("-webkit-text-fill-color") or values.get("color")) not in (None, "currentcolor"):
        color = parse_color(color_value)
    if values.get("background-clip") == "text":
        color = None
    scale, is_moved_offscreen = (1.0, False) if _TRANSFORMS.isdisjoint(values) else _evaluate_transforms(values)
    is_removed = parent.is_removed or is_moved_offscreen or _is_removed(values, tag, font_pixels)
    is_invisible = values["visibility"] != "visible" if "visibility" in values else parent.is_invisible
    is_hidden_in_outlook = parent.is_hidden_in_outlook or values.get("mso-hide") == "all"
    is_in_link = parent.is_in_link or tag == "a"
    scale *= parent.scale
    opacity = parent.opacity * _get_opacity(values)
    background = _compute_background(values, color, parent.background)
    is_text_hidden = (
        is_removed
        or is_invisible
        # Newsletters hide a button from Outlook in order to give it another, and every other client shows it.
        or (is_hidden_in_outlook and not is_in_link)
        or font_pixels * scale < MIN_FONT_PIXELS
        or _get_color_distance(color, background) * opacity < MIN_COLOR_DISTANCE
    )
    return ComputedStyle(
        is_text_hidden,
        is_removed,
        is_invisible,
        is_hidden_in_outlook,
        is_in_link,
        _are_lines_overprinted(values, font_pixels, parent),
        font_pixels,
        scale,
        opacity,
        color,
        background,
        variables,
    )


def _is_removed(values: Mapping[str, str], tag: str, font_pixels: float) -> bool:
    if values.get("display") == "none" or values.get("content-visibility") == "hidden":
        return True
    if "overflow" in values and _is_collapsed(values, tag, font_pixels):
        return True
    if ("clip" in values or "clip-path" in values) and _is_clipped(values):
        return True
    is_positioned = values.get("position", "static") != "static"
    for name in _OFFSETS if is_positioned else _OFFSETS[4:]:
        if name in values:
            pixels = parse_length(values[name], font_pixels) or 0
            if _is_offscreen(-pixels if name in ("right", "bottom") else pixels):
                return True
    return False


def _are_lines_overprinted(values: Mapping[str, str], font_pixels: float, parent: ComputedStyle) -> bool:
    value = values.get("line-height", "inherit")
    if value == "inherit":
        return parent.are_lines_overprinted
    pixels = parse_length(f"{value}em" if value[-1:].isdigit() else value, font_pixels, font_pixels)
    return pixels is not None and pixels <= MAX_COLLAPSED_PIXELS


def _is_offscreen(offset_pixels: float) -> bool:
    return not -MIN_OFFSCREEN_PIXELS < offset_pixels < 2 * VIEWPORT_PIXELS


def _is_collapsed(values: Mapping[str, str], tag: str, font_pixels: float) -> bool:
    """Whether the box clips its content to almost nothing."""
    if values["overflow"] == "visible":
        return False
    if values.get("text-indent") == "100%":
        return True
    # A table cell grows to fit its content, and percentage padding is the usual way to fix an aspect ratio.
    has_padding = values.get("padding-top", "").endswith("%") or values.get("padding-bottom", "").endswith("%")
    if has_padding or (tag in ("table", "tr", "td", "th") and "display" not in values):
        return False
    sizes = [parse_length(values[name], font_pixels) for name in _SIZES if name in values]
    return values.get("line-height") in ("0", "0px") or any(
        size is not None and size <= MAX_COLLAPSED_PIXELS for size in sizes
    )


def _is_clipped(values: Mapping[str, str]) -> bool:
    for function, arguments in _parse_functions(f"{values.get('clip', '')} {values.get('clip-path', '')}"):
        lengths = [parse_length(argument) for argument in arguments]
        known = [length for length in lengths if length is not None]
        if not known:
            continue
        if function == "rect" and len(known) == 4:
            top, right, bottom, left = known
            return min(right - left, bottom - top) <= MAX_COLLAPSED_PIXELS
        if function == "inset" and "round" not in arguments:
            top, right, bottom, left = known if len(known) == 4 else (known * 4)[:4]
            return max(top + bottom, left + right) >= VIEWPORT_PIXELS
        if function in ("circle", "ellipse"):
            return lengths[0] is not None and lengths[0] <= MAX_COLLAPSED_PIXELS
        if function == "polygon":
            return len(set(known[::2])) == 1 or len(set(known[1::2])) == 1
    return False


def _evaluate_transforms(values: Mapping[str, str]) -> tuple[float, bool]:
    """Return the smallest scale factor along either axis, and whether the element is translated off screen."""
    source = values.get("transform", "")
    for name, function in (("scale", "scale"), ("zoom", "scale"), ("translate", "translate")):
        if name in values and (name, values[name]) != ("zoom", "0"):
            source += f" {function}({values[name]})"
    scale, is_offscreen = 1.0, False
    for function, arguments in _parse_functions(source):
        if function.startswith("scale") and function != "scalez":
            scale *= min((abs(_parse_factor(argument)) for argument in arguments[:2]), default=1)
        elif function == "matrix" and len(arguments) == 6:
            a, b, c, d = map(_parse_factor, arguments[:4])
            scale *= abs(a * d - b * c) ** 0.5
        elif function in ("rotatex", "rotatey") and arguments in (["90deg"], ["-90deg"], ["270deg"]):
            scale = 0
        elif function.startswith("translate"):
            # A percentage refers to the element's own size: -50% centers it.
            is_offscreen |= any(_is_offscreen(parse_length(argument, base=400) or 0) for argument in arguments)
    return scale, is_offscreen


def _get_opacity(values: Mapping[str, str]) -> float:
    if "opacity" not in values and "filter" not in values:
        return 1
    factors = [values.get("opacity", "1"), *re.findall(r"opacity\(([^)]*+)\)", values.get("filter", ""))]
    return min(1, *map(_parse_factor, factors))


def _parse_factor(value: str) -> float:
    factor = parse_length(value.strip(), base=1)
    return 1 if factor is None else factor


def _parse_functions(value: str) -> list[tuple[str, list[str]]]:
    return [(name, arguments.replace(",", " ").split()) for name, arguments in re.findall(_FUNCTION, value)]


def _compute_background(values: Mapping[str, str], text_color: Color | None, backdrop: Color | None) -> Color | None:
    if values.get("background-image", "none") != "none":
        return None
    if "background-color" not in values:
        return backdrop
    value = values["background-color"]
    color = text_color if value == "currentcolor" else parse_color(value)
    if color is None or color[3] == 1:
        return color
    if backdrop is None:
        return None
    red, green, blue = (color[3] * color[index] + (1 - color[3]) * backdrop[index] for index in range(3))
    return red, green, blue, 1


def _get_color_distance(color: Color | None, background: Color | None) -> float:
    if color is None:
        return 1
    if background is None:
        return color[3]
    return color[3] * max(abs(color[0] - background[0]), abs(color[1] - background[1]), abs(color[2] - background[2]))
