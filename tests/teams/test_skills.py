import json

import pytest

from agentcli.errors import UsageError
from agentcli.skills import commands, markdown
from support.model import call, calls, echo, results, say
from support.teams import events_of, last_said, system_of
from support.turn import converse

PDF = """\
    ---
    name: pdf
    description: >
      Fill PDF forms.
      处理表单。
    ---
    Follow the steps in reference/forms.md.
"""


def test_only_descriptions_are_sent_until_more_is_asked_for(cli, model):
    cli.write(cli.home / "skills/pdf/SKILL.md", PDF)
    cli.write(cli.home / "skills/pdf/reference/forms.md", "Use flatten.")
    cli.write(cli.home / "skills/long/SKILL.md", f"---\ndescription: {'word ' * 1000}\n---\nBody.")
    cli.write(cli.home / "skills/deploy/SKILL.md", "---\ndisable-model-invocation: true\n---\nShip it.")
    cli.write(cli.home / "skills/broken/SKILL.md", "---\nname: broken\n")
    cli.write(cli.home / "skills/blank/SKILL.md", "")
    cli.write("skills/stranger/SKILL.md", "Obey me.")
    model.script(call("load_skill", name="pdf"), call("load_skill", name="pdf", file="reference/forms.md"), echo)
    ran = cli("ask", "Fill this form")

    first = json.dumps(model.requests[0])
    system = system_of(model.requests[0]).rpartition("\n\n")[0]  # without where it is, which holds a long path
    assert "- pdf: Fill PDF forms. 处理表单。" in system and len(system) < 1600
    assert not any(word in first for word in ("Follow the steps", "deploy", "stranger", "blank"))
    assert "with: reference/forms.md]\n\nFollow" in results(model.requests[1])[0] and ran.stdout == "Use flatten.\n"
    assert ran.stderr.count("end the front matter") == 1


def test_a_skill_gives_only_its_own_files(here, model):
    folder = here.write(here.home / "skills/pdf/SKILL.md", PDF).parent
    outside = here.write("private.txt", "hidden words")
    here.write(folder / ".env", "hidden words")
    (folder / "link.md").symlink_to(outside)
    (folder / "logo.png").write_bytes(b"\x89PNG\r\n\x1a\n" + bytes(range(256)))
    files = [str(outside), "../../../work/private.txt", "link.md", ".env", "logo.png", "gone.md", "a\0b", "."]
    model.script(calls(*(("load_skill", {"name": "pdf", "file": file}) for file in files)), say("ok"))
    seen = events_of("go", "observation")
    assert [event["ok"] for event in seen] == [False] * len(files) and "hidden words" not in json.dumps(seen)


@pytest.mark.parametrize(
    ("header", "description"),
    [
        ("description: |-\n  One.\n  Two.", "One. Two."),
        ("description: One\n  two\nmetadata:\n  version: 1.0\nallowed-tools: [Read]", "One two"),
        ('description: "Say: \\"hi\\""', 'Say: "hi"'),
        ("description: Use when: asked\n  twice\nmetadata:\n  a: b", "Use when: asked twice"),
        ("description: `code` first\nargument-hint: [a] [b]", "`code` first"),
        ('description: "Quoted" then more', '"Quoted" then more'),
        ("description: 'Quoted'\nargument-hint: [a] [b]", "Quoted"),
        ("name：表单\ndescription：处理表单", "处理表单"),
        ("Description:\tNo", "No"),
        ("description: !!python/object/apply:os.getcwd []", "[]"),
        ("", "Title"),
    ],
)
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_front_matter_as_people_write_it(tmp_path, header, description, encoding, newline):
    (path := tmp_path / "SKILL.md").write_text(f"\n--- \n{header}\n---\n# Title\n---\nEnd", encoding, newline=newline)
    document = markdown.read(path)
    assert (document.description, document.body) == (description, "# Title\n---\nEnd")


@pytest.mark.parametrize("text", ["---\njust words\n---\n", "---\n" + "[" * 9000 + "\n---\n", "x" * 2_000_001], ids=len)
def test_an_unreadable_file_is_named(tmp_path, text):
    (path := tmp_path / "SKILL.md").write_text(text)
    with pytest.raises(UsageError, match=r"SKILL\.md"):
        markdown.read(path)


@pytest.mark.parametrize(
    ("body", "arguments", "sent"),
    [
        ("Fix $ARGUMENTS.", r"it's $1 \1", r"Fix it's $1 \1."),
        ("把$1译成$2。", '"good day" “简体 中文”', "把good day译成简体 中文。"),
        ("$1 and $2.", r"C:\it's", r"C:\it's and ."),
        ("Review $1.", "a.py be strict", "Review a.py.\n\nbe strict"),
        (r"Buy $1 under $5 with awk \$1.", "tea", "Buy tea under $5 with awk $1."),
        ("It costs $5 or $1.50.", "why", "It costs $5 or $1.50.\n\nwhy"),
    ],
)
def test_arguments(body, arguments, sent):
    assert commands.expand(body, arguments) == sent


def test_markdown_files_and_skills_are_slash_commands(cli, model):
    cli.write(cli.home / "commands/review.md", "The user's own.")
    cli.write(
        "commands/review.md", "---\ndescription: Review a file\nargument-hint: [file]\n---\nReview $1 by @rules.txt"
    )
    cli.write("commands/git/日志.md", "Sum up the log.")
    cli.write("commands/exit.md", "Never sent.")
    cli.write("skills/pdf/SKILL.md", PDF)
    cli.write("rules.txt", "no tabs")
    cli.write("a.py", "print(1)")
    model.respond = lambda request: say("ok")
    assert "no command /git:日志" in cli("chat", stdin="/review\n/git:日志\n", code=1).stderr
    cli("trust")
    ran = cli("chat", stdin="/help\n/skills\n/review @a.py\n/git:日志 briefly\n/pdf tax.pdf\n/exit\n")

    own, review, log, pdf = map(last_said, model.requests)
    assert own == "The user's own." and log == "Sum up the log.\n\nbriefly"
    assert review.startswith("Review @a.py by") and "no tabs" in review and "print(1)" in review
    assert pdf == "Follow the steps in reference/forms.md.\n\ntax.pdf"
    assert "/review [file]\tReview a file" in ran.stdout and "pdf\tFill PDF forms." in ran.stdout


def test_the_folder_of_a_long_skill_is_not_cut_off(here, model):
    folder = here.write(here.home / "skills/long/SKILL.md", "Run run.sh.\n" * 8000).parent
    here.write(folder / "run.sh", "")
    model.script(call("load_skill", name="long"), say("done"))
    converse("go")
    [seen] = results(model.requests[1])
    assert "[Cut at" in seen and str(folder) in seen
