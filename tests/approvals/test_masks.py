"""Known keys are masked wherever text is shown, stored or sent, and ordinary text is left alone."""

import os
import random

import pytest

from agentcli.config import settings
from agentcli.secrets import StreamMask, mask
from support.gate import Tools
from support.model import calls, results, say
from support.program import KEY
from support.turn import converse

TOOLS = '''
    import os, time
    from agentcli.plugin import Context, Result, Table

    KEY = os.environ["AGENTCLI_API_KEY"]

    def slowly() -> dict:
        """Prints a key a letter at a time."""
        for letter in KEY:
            print(letter, end="", flush=True)
            time.sleep(0.002)
        return {"password": os.environ["DB_PASSWORD"]}

    def table():
        """Has keys in a tuple, and as a dict's name."""
        return Result("a table", Table(["a"], [(KEY,), [{KEY: 1}]]))

    def asks(ctx: Context):
        """Names a key in its question."""
        ctx.approve(f"it uses {KEY}")
'''


def test_no_key_is_shown_stored_or_sent_and_the_session_outlives_its_tools(cli, model):
    cli.env["DB_PASSWORD"] = 'quo"te\\and-slash'
    plugins = [cli.plugin(TOOLS), cli.plugin("import os\nraise ValueError(os.environ['AGENTCLI_API_KEY'])", "bad.py")]
    step = calls(("slowly", {}), ("table", {}), ("asks", {}), ("no such!", {KEY: 1}), thought=KEY)
    model.script(step, say(KEY[:8], 0.1, KEY[8:], " and sk-te"), say("resumed"))
    ran, listed = cli("ask", "--json", "go"), cli("tools", "list")
    stored = b"".join(path.read_bytes() for path in cli.home.rglob("*") if path.is_file()).decode("latin-1")
    for text in (ran.stdout, ran.stderr, listed.stderr, stored, str(model.requests)):
        assert "[masked AGENTCLI_API_KEY]" in text and KEY[8:] not in text and "and-slash" not in text
    assert "".join(event["text"] for event in ran.events("delta")).endswith(ran.events("answer")[0]["text"])
    for path in plugins:
        path.unlink()
    assert cli("ask", "--continue", "again").stdout == "resumed\n"
    assert results(model.requests[-1]) == results(model.requests[-2])


def test_any_cutting_of_a_stream_hides_the_keys_and_loses_no_other_text():
    chance, secrets = random.Random(4), {"A": "sk-sk-0123456789", "B": "sk-9876543210"}
    for _ in range(2000):
        text = "".join(chance.choices(["s", "sk-", "sk-sk-01", " 字\n", *secrets.values()], k=6))
        cuts = sorted(chance.choices(range(len(text)), k=chance.randint(0, 40)))
        stream = StreamMask(secrets)
        shown = "".join(stream.feed(text[a:b]) for a, b in zip([0, *cuts], [*cuts, None], strict=True)) + stream.rest()
        # Up to three characters of a key's start may show before its mask.
        wanted = mask(text, secrets).split("[masked")
        for got, part in zip(shown.split("[masked"), wanted, strict=True):
            assert got.startswith(part) and "sk-".startswith(got[len(part) :]), (text, cuts)
        assert shown.endswith(wanted[-1])


def test_a_stock_password_or_a_path_is_no_key_and_a_key_never_costs_the_path(here, model):
    programs = here.write("../bin-2024/tool", "#!/bin/sh\necho found").parent
    (programs / "tool").chmod(0o755)
    os.environ.update(POSTGRES_PASSWORD="postgres", SSH_KEY=str(here.write("id", "")), ODD_PASSWORD="bin-2024")
    os.environ["PATH"] += f":{programs}"
    model.script(say(text := f"postgres reads {os.environ['SSH_KEY']}"))
    assert converse("go").texts("answer") == [text]
    with Tools() as tools:
        assert tools("shell", command="tool").text == "found\n"


@pytest.mark.parametrize(
    ("name", "value", "hidden"),
    [
        ("DATABASE_URL", "postgres://app:s3cr3tPw9@db/shop", "s3cr3tPw9"),
        ("DATABASE_URL", "postgres://app:hunter2@db/shop", "hunter2"),
        ("REDIS_URL", "redis://:p%40ss-w0rd@cache:6379", "p@ss-w0rd"),
        ("DSN", "Server=db;User Id=sa;Password=Xy7!kq22;", "Xy7!kq22"),
        ("FEED", "https://example.org/feed?page=2&access_token=9f8e7d6c5b", "9f8e7d6c5b"),
        ("REMOTE", "https://0123456789abcdef0123@example.org/4", "0123456789abcdef0123"),
        ("CHAT_WEBHOOK_URL", "https://example.org/hook/T01/9xKq2LmPzR7vBn4cWd8e", "9xKq2LmPzR7vBn4cWd8e"),
        ("WEBHOOK_URL", "https://example.org/v2/payment-notifications", None),
        ("DOC_URL", "https://example.org/d/9xKq2LmPzR7vBn4cWd8e", None),
        ("DB_PASS", "Tr0ub4dor&3", "Tr0ub4dor&3"),
        ("PGPASSWORD", "correct-horse", "correct-horse"),
        ("SECRET_KEY_BASE", "3f9a1c0de4b7" * 4, "3f9a1c0de4b7" * 4),
        ("SIGNING_KEY", "correct-horse-battery-staple", "correct-horse-battery-staple"),
        ("MY_TOKEN", "xkqjzvbw", "xkqjzvbw"),
        ("DEEPSEEK_API_KEY", "anything", "anything"),
        ("SECRET_KEY", "development", None),
        ("DB_PASS", "sunshine", "sunshine"),
        ("PGPASSWORD", "tiger", "PGPASSWORD=tiger"),
        ("MONGO_URL", "mongodb://app:dragonfly@host", "dragonfly"),
        ("PARTITION_KEY", "customer_id", None),
        ("SORT_KEY", "createdAt", None),
        ("TOKEN_URL", "https://example.org/oauth2/token", None),
        ("DATABASE_URL", "postgres://postgres:postgres@db/shop", None),
        ("COMMIT", "3f9a1c0de4b7", None),
    ],
)
def test_a_key_is_known_by_its_value_as_well_as_its_name(here, name, value, hidden):
    here.write(".env", f"{name}='{value}'")
    text = f"{value} and {hidden if hidden not in value else ''}" if hidden else value
    masked = mask(text, settings.load().secrets)
    assert hidden not in masked and f"[masked {name}" in masked if hidden else masked == text
