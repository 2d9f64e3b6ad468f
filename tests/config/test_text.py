import random

import pytest

from agentcli.text import read_bytes

CHINESE = "打印机的墨盒放在储藏室。员工每年有十五天带薪年假，请提前向经理申请！北京和上海哪个城市的销售额最高？"
WESTERN = ["café", "Größe: 5 m²", "naïve — “quoted”", "São Paulo, Zürich", "prix = 5 €", "São Paulo;1", "Köln;1"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
def test_short_chinese_texts_are_read_as_they_were_saved(encoding):
    rng = random.Random(1)
    for _ in range(100):
        start = rng.randrange(len(CHINESE) - 8)
        text = rng.choice(["{}", "name = '{}'\r\n", "# {}\n"]).format(CHINESE[start : start + rng.randint(2, 20)])
        assert read_bytes(text.encode(encoding)).text == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le", "cp1252"])
def test_western_texts_are_read_as_they_were_saved(encoding):
    assert [read_bytes(f"{text}\n".encode(encoding)).text for text in WESTERN] == [f"{text}\n" for text in WESTERN]


def test_one_chinese_line_in_a_long_file_decides_its_encoding():
    text = "x,1\n" * 9999 + "北京市朝阳区,销售额最高的城市\n" + "x,1\n" * 9999
    assert read_bytes(text.encode("gbk")) == (text, "gb18030", False)


def test_binary_data_is_no_text():
    assert read_bytes(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01") is None
