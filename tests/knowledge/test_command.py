import os
import re

import pytest

from support.documents import paragraph, pdf, word

pytestmark = pytest.mark.slow


def search(cli, query, **options):
    return cli("tools", "call", "search_knowledge", f"query={query}", **options).stdout


def test_a_folder_of_every_kind_from_indexing_to_forgetting(cli):
    docs = cli.write("../docs/private/pay.md", "The zebra's salary.").resolve().parents[1]
    (docs / "手册.PDF").write_bytes(pdf("cover", "斑马 zebra"))
    (docs / "plan.docx").write_bytes(word(paragraph("Animals", "1"), paragraph("One zebra.")))
    (docs / os.fsdecode(b"caf\xe9.txt")).write_text("zebra")
    for name in ("broken\x1b[2J.pdf", "secrets.txt", ".hidden.md", "~$plan.docx", "photo.png"):
        (docs / name).write_text("zebra")
    (docs / "link.md").symlink_to(cli.write("outside.md", "zebra"))
    os.mkfifo(docs / "pipe.txt")

    ran = cli("index", "../docs", "--keywords-only", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert ran.stdout == f"{docs}: 4 files, 5 passages (4 new, 4 skipped)\n"
    for words in ("broken.pdf: it is damaged", "secrets.txt: it may", "link.md: it is a link", "pipe.txt", ".png (1)"):
        assert words in ran.stderr
    assert "langchain" not in ran.stderr
    assert (cli.home / "knowledge.db").stat().st_mode & 0o077 == 0

    cli.config(f'[approvals]\ndeny = ["read_file({docs}/private/**)"]')
    result = search(cli, "zebra")
    cited = {line.removeprefix(f"{docs}/") for line in re.findall(r"(?m)^\[\d\] (.*)", result)}
    assert "broken.pdf: it is damaged" in result and "secrets.txt" not in result and "pay.md" not in result
    assert cited == {"手册.PDF, page 2", "plan.docx, Animals", "caf\ufffd.txt, line 1"}
    assert f"{docs}\t4\t5\tnone\tyes" in cli("index").stdout
    cli("index", "--forget", "../docs")
    assert "Nothing is indexed" in cli("index", code=2).stderr
    assert "no folder" in cli("index", "missing", code=2).stderr


def test_keywords_work_when_no_model_can_be_had(cli, model):
    cli.write("docs/a.md", "zebra")
    hub = {"HF_ENDPOINT": model.url}  # which serves no model
    assert "Keyword search works already" in cli("index", "docs", env=hub).stderr
    assert "[1] docs/a.md, line 1\nzebra" in search(cli, "zebra")
    cli.config('[tools.knowledge]\nembeddings = "unknown"')
    assert "Cannot get embeddings of 'unknown'" in cli("index", "docs", code=1).stderr


def test_without_the_extra_and_on_a_terminal(cli):
    (cli.write("docs/a.md", "zebra").parent / "b.pdf").write_bytes(pdf("zebra"))
    hiding = cli.write("../hiding/sitecustomize.py", "import sys; sys.modules.update(numpy=None, sentencepiece=None)")
    env = {"PYTHONPATH": str(hiding.parent)}
    screen = cli.terminal("index", "docs", env=env, columns=200)
    assert screen.wait() == 0
    assert "docs: 2 files" in screen.text
    assert "agentcli[knowledge]" in screen.text
    assert "b.pdf, page 1" in search(cli, "zebra", env=env)
