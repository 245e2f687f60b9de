"""Visible text, hidden text and links in HTML."""

import pytest

from imapsort.parsing.message import parse_message


def parse_html_message(html):
    return parse_message(b"Content-Type: text/html\n\n" + html.encode())


@pytest.fixture(params=["", "<i></i>" * 400], ids=["small document", "large document"])
def padding(request):
    return request.param


@pytest.mark.parametrize(
    "html",
    [
        '<div style="DISPLAY : none !important"><p style="display:block">secret</p></div>',
        '<p style="display:/**/none">secret</p>',
        '<span style="visibility:hidden">secret</span>',
        '<span style="font-size:0">secret</span>',
        '<span style="font:1px/1px Arial">secret</span>',
        '<div style="font-size:0px"><span style="font-size:2em">secret</span></div>',
        '<span style="opacity:0.0">secret</span>',
        '<div style="max-height:0;overflow:hidden">secret</div>',
        '<div style="position:absolute;left:-9999px">secret</div>',
        '<span style="color:transparent">secret</span>',
        '<span style="color:rgba(0,0,0,0)">secret</span>',
        '<font color="#FEFEFE">secret</font>',
        '<table bgcolor="#123456"><tr><td><b style="color:rgb(18,52,86)">secret</b></table>',
        "<p hidden>secret</p>",
        '<style>/* } */ h1, .Ghost { display: none }</style><p class="a Ghost">secret</p>',
        '<style><!-- p#x { font-size: 0 } --></style><p id="x">secret</p>',
        '<div style="font-size:2px">secret</div>',
        '<div style="font-size:3pt">secret</div>',
        '<div style="font-size:50%"><p style="font-size:.5em">secret</p></div>',
        '<div style="display:none;display:bogus">secret</div>',
        '<div style="d\\69splay:none">secret</div>',
        '<div style="--a:none;display:var(--a)">secret</div>',
        "<style>div .x span{display:none}</style><div><p class=x><i><span>secret</span></i></p></div>",
        '<style>body > div.x.y b{display:none}</style><div class="x y"><b>secret</b></div>',
        "<style>p + div{display:none}</style><p></p> <div>secret</div>",
        '<style>p ~ [data-x="a, b"]:not(.y){display:none}</style><hr><div data-x="a, b">secret</div>',
        "<style>p:nth-of-type(2){display:none}</style><p>secret</p>",
        '<style>.x{display:none!important}</style><p class=x style="display:block">secret</p>',
        '<style>#x{display:none}p.x.y{display:block}</style><p id=x class="x y">secret</p>',
        "<style>@media screen and (min-width:1px){.x{display:none}}</style><p class=x>secret</p>",
        "<style>@media not print{@supports (color:red){.x{opacity:0}}}</style><p class=x>secret</p>",
        "<style>@media (max-width:9999px){.x::after, .x{display:none}}</style><p class=x>secret</p>",
        '<div style="height:1px;overflow-y:hidden">secret</div>',
        '<div style="width:0;overflow:auto">secret</div>',
        '<div style="position:absolute;clip:rect(1px,1px,1px,1px)">secret</div>',
        '<div style="clip-path:inset(50%)">secret</div>',
        '<div style="clip-path:circle(0)">secret</div>',
        '<div style="text-indent:-999em">secret</div>',
        '<div style="text-indent:100%;white-space:nowrap;overflow:hidden">secret</div>',
        '<div style="margin:0 0 0 -5000px">secret</div>',
        '<div style="position:fixed;right:200vw">secret</div>',
        '<div style="transform:scale(0)">secret</div>',
        '<div style="transform:translateX(-9999px)">secret</div>',
        '<div style="transform:rotateY(90deg)">secret</div>',
        '<div style="zoom:.01">secret</div>',
        '<div style="filter:opacity(0)">secret</div>',
        '<div style="opacity:.3"><p style="opacity:.3">secret</p></div>',
        '<div style="color:#eee">secret</div>',
        '<div style="color:snow">secret</div>',
        '<div style="color:hsl(0 0% 98%)">secret</div>',
        '<div style="color:#0000">secret</div>',
        '<div style="background:navy;color:#000085">secret</div>',
        '<div style="color:red;background-color:currentColor">secret</div>',
        '<div style="-webkit-text-fill-color:transparent">secret</div>',
        '<div style="mso-hide:all">secret</div>',
        '<div style="content-visibility:hidden">secret</div>',
        "<dialog>secret</dialog>",
        '<font color="ffxffxffx">secret</font>',
    ],
)
def test_hidden_text_is_separated(html, padding):
    message = parse_html_message(f"{padding}<p>before</p>{html}<p>after</p>")
    assert (message.text, message.hidden_text) == ("before after", "secret")


@pytest.mark.parametrize(
    "html",
    [
        '<div style="font-size:0"><div style="font-size:14px">words</div></div>',
        '<style>.c{font-size:1rem}</style><div style="font-size:0"><p class="c">words</p></div>',
        '<div style="visibility:hidden"><p style="visibility:visible">words</p></div>',
        '<p style="opacity:0.5;font-size:0.9em;line-height:0;margin-left:-100px;height:0">words</p>',
        '<div style="background:#06c"><a style="color:#fff">words</a></div>',
        '<div style="background:#fff url(a.png)"><p style="color:white">words</p></div>',
        '<body bgcolor="navy" text="white">words',
        '<font color="white"><a href="http://a.test">words</a></font>',
        '<style>@media (max-width:600px){.d{display:none}}</style><p class="d">words</p>',
        '<style>.d{display:none}</style><p class="d" style="display:block">words</p>',
        '<style>.e{display:block}.d{display:none}.e{display:block}</style><p class="e d">words</p>',
        '<p style="font-size:7px;color:#bbb">words</p>',
        '<div style="font-size:0;line-height:0"><p style="font:bold 14px Arial">words</p></div>',
        '<a href="#" style="mso-hide:all"><span>words</span></a>',
        "<style>.x{color:#fff}td.y .x{background:#06c}</style><table><td class=y><p class=x>words</table>",
        "<style>.x p, .y > p, .x:hover, u + .y{display:none}</style><div class=y><div><p>words</div></div><p class=x>",
        "<style>.x::before{display:none}</style><p class=x>words</p>",
        "<style>@media print{p{display:none}}</style><style media=print>p{display:none}</style><p>words",
        "<style>@media (prefers-color-scheme:dark){p{color:#fff!important}}</style><p>words",
        "<style>@keyframes fade{from{opacity:0}}p{margin:0 auto}</style><p>words",
        '<style>p{display:block!important}</style><p style="display:none">words',
        '<table><td style="height:0;overflow:hidden">words</table>',
        '<table background="a.png"><td style="color:#fff">words</table>',
        '<div style="background:rgba(0,0,0,.6);color:#fff">words</div>',
        '<p style="background:linear-gradient(red,blue);background-clip:text;color:transparent">words',
        '<p style="position:absolute;left:50%;transform:translate(-50%,-50%) scale(.9)">words',
        '<p style="clip-path:inset(0 round 8px);zoom:1">words',
        '<table bgcolor="#00000"><td style="color:#fff">words</table>',
        "<title>Hello</title><script>x()</script><!--[if mso]>old<![endif]-->words",
    ],
)
def test_text_with_overridden_or_harmless_styles_is_visible(html, padding):
    message = parse_html_message(padding + html)
    assert (message.text, message.hidden_text) == ("words", "")


@pytest.mark.parametrize(
    "html",
    [
        "Vi<b>ag</b>ra",
        "Via<!-- x -->gra",
        "Via<nonsense>gra",
        "V&#105;a&shy;g&zwnj;r\u200ba",
        'Via<div style="display:none">x</div>gra',
    ],
)
def test_split_words_are_joined(html, padding):
    assert parse_html_message(padding + html).text == "Viagra"


def test_blocks_separate_words():
    assert parse_html_message("1<br>2<p>3</p>4<table><tr><td>5<td>6</table>7&nbsp;8").text == "1 2 3 4 5 6 7 8"


def test_links_keep_their_labels(padding):
    html = '<a href=" http://evil.test/?a=1&amp;b=2"><b>www.bank.test</b><i hidden>x</i></a> or http://c.test'
    assert parse_html_message(padding + html).links == (
        ("http://evil.test/?a=1&b=2", "www.bank.test"),
        ("http://c.test", ""),
    )


def test_text_after_a_long_style_sheet_is_read():
    rules = "".join(f".c{number} {{ margin: 0 auto; padding: 0 0 0 0; border: none }}\n" for number in range(15_000))
    assert parse_html_message(f"<style>{rules}</style><p>after").text == "after"


def test_overprinted_prose_is_hidden():
    message = parse_html_message(f'<div style="line-height:0.001">{"secret " * 50}</div>words')
    assert message.text == "words"


def test_descendant_selectors_do_not_backtrack():
    html = "<style>.x > .y div div div div{display:none}</style><p class='x y'></p>" + "<div>" * 3_000 + "words"
    assert parse_html_message(html).text == "words"


def test_unused_rules_do_not_exhaust_the_selector_budget():
    rules = "".join(f".c{number}{{display:none}}" for number in range(4_000))
    assert parse_html_message(f"<style>{rules}</style><p class=c3999>secret<p>words").text == "words"


def test_wide_gaps_separate_spaced_words():
    message = parse_html_message("<p>j e t z t&nbsp;&nbsp;g e w i n n e n")
    assert (message.text, message.is_obfuscated) == ("jetzt gewinnen", True)


def test_deep_nesting_is_read():
    assert parse_html_message("<div>" * 9_000 + "core").text == "core"


def test_tags_that_reopen_in_each_paragraph_do_not_multiply():
    unclosed = "".join(f"<b id={number}>" for number in range(4_000))
    assert parse_html_message(f"<p>{unclosed}" + "<p>1" * 4_000).text == " ".join("1" * 4_000)
