import random

import pytest

from agentcli.plugin import ToolError, decode, encode_like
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
    assert read_bytes(text.encode("gbk"))[:3] == (text, "gb18030", False)


def test_binary_data_is_no_text():
    assert read_bytes(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01") is None


@pytest.mark.parametrize(
    ("encoding", "text", "new"),
    [
        ("big5", "這個資料夾裡的檔案每天晚上都會備份。", "謝謝"),
        ("shift_jis", "このフォルダは毎晩バックアップされます。", "確認"),
        ("euc_kr", "이 폴더의 파일은 매일 밤 백업됩니다.", "감사"),
        ("cp1251", "Файлы в этой папке копируются каждую ночь.", "Спасибо"),
        ("cp1250", "Pliki w tym folderze są kopiowane każdej nocy, proszę ich nie usuwać.", "Dziękuję"),
    ],
)
def test_other_old_encodings_are_read_and_written(encoding, text, new):
    data = text.encode(encoding)
    assert decode(data, pytest.fail) == text
    assert encode_like(text + new, data) == (text + new).encode(encoding)


def test_a_guess_is_named_and_never_written_on():
    data, warnings = "old 打印".encode("gbk"), []
    text = decode(data, warnings.append)
    assert "is a guess" in warnings[0]
    assert encode_like(text.replace("old", "new"), data) == data.replace(b"old", b"new")
    with pytest.raises(ToolError, match="Convert it to UTF-8"):
        encode_like(text + "机", data)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("text", ["hello world\n", "é"])
def test_a_stray_nul_gives_no_warning_of_the_library(text):
    assert read_bytes(text.encode() * 200 + b"\0") is None
