import pyte
import pytest

from agentcli.events import Action, Observation
from agentcli.render.terminal import Codes
from support.drawing import scene_of


def panel_lines(text):
    events = Action("a", "t", {}, 1), Observation("a", text, True, "t", 1)
    return scene_of(*events, width=40).take_finished(10)


@pytest.mark.parametrize("emoji", ["🙂", "☀️", "👍🏽", "👨‍👩‍👧", "🇨🇳", "1️⃣", "e\u0301"])
def test_borders_line_up_however_wide_the_terminal_takes_an_emoji_to_be(emoji):
    screen, codes = pyte.Screen(40, 12), Codes("utf-8", escapes=True, colour=True)
    lines = panel_lines(f"晴 {emoji} end\n{'x' * 34}{emoji}")
    pyte.Stream(screen).feed("".join(codes.of(line, 40) + "\r\n" for line in lines))
    assert "".join(screen.buffer[y][39].data for y in range(screen.cursor.y)) == "╮│┤││╯"
    assert "end" in "".join(screen.buffer[3][x].data for x in range(40))


def test_on_a_gbk_terminal_each_line_is_as_many_bytes_as_columns():
    codes = Codes("gbk", escapes=False, colour=False)
    lines = [codes.of(line, 40) for line in panel_lines("北京 🙂 晴\n" * 20)]
    assert {len(line.encode("gbk")) for line in lines} == {40}
    assert lines[4].startswith("| 北京 ?? 晴")
