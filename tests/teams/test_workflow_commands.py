"""A workflow's values stay text in a command. Real bash is the judge."""

import subprocess

import pytest

from agentcli.approvals.script import parse
from agentcli.errors import AgentError
from agentcli.workflows.commands import fill_command

VALUES = [
    "word", "2", "", "two  words", "it's", 'say "hi"', "$(echo ran)", "`echo ran`", "$HOME", "a; echo ran", "*", "~",
    "back\\", "\\n\\\nx", "one\n\ttwo", "{a,b}", "# no", "报告，一", "{{v}}", "'\"'\")}", "a=b", "!x",
]  # fmt: skip


def run(template, value, folder):
    command = fill_command(template, {"v": value}, is_bash=True)
    return subprocess.run(["bash", "-c", command], cwd=folder, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("printf '<%s>' {{v}} 中{{v}}b", "<V><中Vb>"),
        ("printf '<%s>' '{{v}}' 'a \"${{v}}\\{{v}}'", '<V><a "$V\\V>'),
        ('printf "<%s>" "{{v}}" "it\'s \\${{v}} ${PWD:0:0}{{v}}"', "<V><it's $V V>"),
        ("printf %s \"$(printf '<%s>' {{v}} \"{{v}}\" '{{v}}')\"", "<V><V><V>"),
        ("printf %s {{v}} # with {{v}}", "V"),
        ("printf %s {{v}}>out; cat out", "V"),
        ('# it\'s a note\nx={{v}}; for y in {{v}}; do printf \'<%s>\' "$x" "$y"; done', "<V><V>"),
        ('if [ "{{v}}" = {{v}} ] && [[ -n x{{v}} ]]; then cat <<< {{v}}; fi', "V\n"),
        ("cat <<EOF\n{{v}}\n$(echo a) '{{v}}' \"{{v}}\"\nEOF", "V\na 'V' \"V\"\n"),
        ("cat <<'EOF' | cat\n{{v}}\n$a {{v}}\nEOF\nprintf %s {{v}}", "V\n$a V\nV"),
        ('cat > out <<"END"\n  {{v}}\nEND\ncat out', "  V\n"),
        ("cat <<EOF\n\\title {{v}}\nEOF", "\\title V\n"),
        ("cat <<-EOF\n\t{{v}}\n\tEOF", "V\n"),
    ],
)
def test_bash_gets_the_value_itself(template, expected, tmp_path):
    (tmp_path / "file").touch()
    for value in VALUES:
        assert run(template, value, tmp_path) == expected.replace("V", value)


@pytest.mark.parametrize(
    ("template", "value"),
    [
        ("echo `echo {{v}}`", "a b"), ('echo "`echo {{v}}`"', "a b"), ("echo $(( {{v}} + 1 ))", "a b"),
        ("(( {{v}} ))", "a b"), ("[[ '{{v}}' -eq 1 ]]", "a b"), ('echo "${x:-{{v}}}"', "a b"),
        ("echo $'{{v}}'", "a b"), ('echo "{{v}}', "a b"), ("a[{{v}}]=1", "a b"),
        ('echo "${{v}}"', "5"), ("echo \\{{v}}", "a b"), ("cat <<{{v}}\na\nb", "a b"),
        ("cat <<'EOF'\n{{v}}\nEOF", "a\nEOF\nb"), ("cat <<'EOF'\nE{{v}}\nEOF", "OF"),
        ("cat <<-'EOF'\n{{v}}\nEOF", "a\n\tb"), ("cat <<EOF\n  EOF\necho {{v}}\nEOF", "$(echo ran)"),
        ("cat <<EOF\n\\[ {{v}}\nEOF", "a b"), ("cat <<EOF\n  $(( {{v}} ))\nEOF", "a b"),
        ("cat <<EOF\n`echo '{{v}}'`\nEOF", "a b"), ("echo >& {{v}}.log", "a b"), ("declare -i n={{v}}", "a b"),
        ("let n={{v}}", "a b"), ("a=([{{v}}]=1)", "a b"),
    ],
)  # fmt: skip
def test_a_value_that_cannot_be_quoted_is_refused(template, value):
    with pytest.raises(AgentError, match=r"value of \{\{v\}\} cannot go into the command"):
        fill_command(template, {"v": value}, is_bash=True)


def test_numbers_whole_commands_and_allow_rules_still_work(tmp_path):
    assert run("echo $(( {{v}} + 1 ))", 4, tmp_path) == "5\n"
    assert run("{{v}}\n", "echo a | tr a b", tmp_path) == "b\n"
    assert run('eval "printf %s, {{v}}"', "a b", tmp_path) == "a,b,"
    assert run("cat <<EOF\n{{v}}\nEOF", "EOF\nb", tmp_path) == "EOF\nb\n"
    script = parse(fill_command("grep {{v}} '{{v}}' \"{{v}}\"", {"v": "it's $5"}, is_bash=True))
    assert script.plain and [word.text for word in script.commands[0]] == ["grep", *["it's $5"] * 3]


def test_powershell_and_cmd_get_only_what_needs_no_escape():
    known = {"a": "C:\\报告\\1.txt", "b": "my notes"}
    assert fill_command('type {{a}} "in\\{{b}}"', known, is_bash=False) == 'type C:\\报告\\1.txt "in\\my notes"'
    with pytest.raises(AgentError, match="in double quotes"):
        fill_command("type {{b}}", known, is_bash=False)
    for value in ("a&b", "%PATH%", "$env:X", 'a"b', "a'b", "a\u201db", "a\nb", "a;b", "a\\"):
        with pytest.raises(AgentError, match="could take it for code"):
            fill_command('type "{{v}}"', {"v": value}, is_bash=False)


def test_any_tool_that_declares_a_command_gets_it_quoted(cli):
    cli.plugin('''
        from agentcli.plugin import tool

        @tool(command="line")
        def remote(line: str, note: str):
            """Shows what it got."""
            return f"{line} / {note}"
    ''')
    cli.config("""
        [workflows.w]
        inputs = ["v"]
        steps = [
            { tool = "shell", args = { command = "echo {{v}}" } },
            { tool = "remote", args = { line = "ls {{shell}}", note = "ls {{shell}}" } },
        ]
    """)
    assert cli("run", "w", "v=a; echo b", "--yes").stdout == "ls 'a; echo b' / ls a; echo b\n"
