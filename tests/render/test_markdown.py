import random

import pytest

from agentcli.render.markdown import render
from agentcli.render.streaming import MarkdownStream
from support.drawing import texts, widths

LINES = [
    "", "", "", "plain words that go on for long enough to wrap", "中文，**注意：**标点。🙂", "# Title", "===", "---",
    "- item", "* other", "  - nested", "-", "1. one", "7) seven", "   continued", "    indented", "\ttabbed",
    "> quote", "> - quoted item", "> ```", ">", "```", "```python", "````", "~~~", "  ```", 'x = """', "/* open", "*/",
    "| a | b |", "|---|--:|", "| 1 | 2 | 3 |", "- a | b", "**open", "close**", "`code", "[a](b)", "[ref]: /url",
    "<div>", "List<String>", "hard  ", "ends\\", "\x1b[31mred", "\x1b]0;open", "dos\r", "&amp; &#27;",
    "$$", "\\[", "so $$", "\\]", "- x $$",
]  # fmt: skip


def in_pieces(text, width, sizes):
    stream, lines, at = MarkdownStream(), [], 0
    while at < len(text):
        lines += stream.feed(text[at : (at := at + sizes())], width)
    return lines, stream


@pytest.mark.parametrize("seed", range(4))
def test_any_way_of_cutting_gives_the_same_lines_and_styles(seed):
    chance = random.Random(seed)
    for _ in range(100):
        text = "\n".join(chance.choices(LINES, k=chance.randint(1, 16))) + chance.choice(["", "\n"])
        width, longest = chance.choice([16, 40, 80]), chance.choice([1, 5, 80])
        lines, stream = in_pieces(text, width, lambda: chance.randint(1, longest))  # noqa: B023
        stream.preview(width)
        assert lines + stream.finish(width) == render(text, width), repr(text)


@pytest.mark.parametrize("start, line", [("```python\n", "x = {}\n"), ("", "1. item {}\n"), ("", "Part {}.\n\n")])
def test_a_long_block_is_given_out_before_it_ends(start, line):
    text = start + "".join(map(line.format, range(200)))
    lines, stream = in_pieces(text, 80, lambda: 50)
    rest = stream.finish(80)
    assert len(rest) <= 2
    assert lines + rest == render(text, 80)


def test_a_table_too_long_to_parse_at_each_piece_is_still_whole():
    text = "| a | b |\n|-|-|\n" + "".join(f"| row {n} | 北京 |\n" for n in range(400)) + "\nAfter."
    lines, stream = in_pieces(text, 80, lambda: 500)
    assert "row 399" in "".join(texts(lines + stream.preview(80)))
    assert lines + stream.finish(80) == render(text, 80)


@pytest.mark.parametrize(
    "text",
    [
        "List<String> and <b>tags</b>", "<div>\n<!-- note -->", "[/path] and [bold]x[/bold]", "2*3*4 and 2**8",
        "__init__.py and snake_case_name", ":smile:", "[1]: https://example.com", "one\ntwo", r"C:\Users\me", "$5 & $6",
    ],
)  # fmt: skip
def test_text_that_is_no_markdown_shows_as_written(text):
    assert "\n".join(texts(render(text, 80))) == text


@pytest.mark.parametrize(
    "text, shown",
    [
        ("**注意：**文字", ["注意：文字"]),
        ("[docs](https://e.com/a_b)", ["docs (https://e.com/a_b)"]),
        ("a\x1b[2Jb\x1b]0;title\x07c&#27;[1m\u202ed", ["abc\ufffd[1md"]),
        ("3. a\n4. b\n   - c", ["3. a", "4. b", "   • c"]),
        ("| a |\n|-|\n| x | y |", ["a", "─────", "x | y"]),
    ],
)
def test_look(text, shown):
    assert texts(render(text, 80)) == shown


def test_code_has_no_margin_and_is_not_wrapped_so_that_it_copies():
    line = "    return " + " + ".join(["value"] * 20)
    assert texts(render(f"```python\n{line}\n```", 40))[1] == line


def test_chinese_fills_lines_and_none_starts_with_punctuation():
    text = "See 这是一个很长的句子，用来检查换行。" * 9
    for width in range(20, 41):
        lines = texts(render(text, width))
        assert width - 5 <= min(widths(lines[:-1])) <= max(widths(lines)) <= width
        assert not any(line[0] in "，。" for line in lines)
        assert "".join(lines).replace(" ", "") == text.replace(" ", "")


def test_a_narrow_table_breaks_no_word():
    text = "| Preset | Model | Key |\n|-|-|-|\n| openrouter | deepseek-flash | needs OPENROUTER_API_KEY |"
    for width in (40, 50, 80):
        lines = texts(render(text, width))
        assert max(widths(lines)) <= width
        assert {"openrouter", "deepseek-flash", "OPENROUTER_API_KEY"} <= set(" ".join(lines).split())


@pytest.mark.parametrize(
    "text",
    [
        "\\[\ny = x^2\n- 4x\n+ 7\n\\]",
        "So $$\nAv\n=\nw\n$$",
        "\\begin{align*}\na &= b \\\\\n* c \\\\\n> 0\n\\end{align*}",
        r"Let $S = \{1,2\}_{k}$, \(a_{i} * b_{j}*\) and $$x^* y^*$$.",
        r"C:\Users\me\.config, D:\_a_\*.txt, \\server\$share and .\_build",
        "Open C:\\temp\\\nand go on.",
    ],
)
def test_formulas_and_windows_paths_show_as_written(text):
    assert "\n".join(texts(render(text, 80))) == text


def test_prices_and_escapes_are_still_markdown():
    text = r"**$5** or **$10**, \*not\* snake\_case, **C:\dir\** `$A` *and* `$B`"
    assert texts(render(text, 80)) == ["$5 or $10, *not* snake_case, C:\\dir\\ $A and $B"]
    assert texts(render("$$\na\n$$\n- b", 80)) == ["$$", "a", "$$", "", "• b"]
