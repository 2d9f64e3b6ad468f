"""--live, with a scripted server in the real model's place."""

import threading
from xml.etree import ElementTree

import pytest

from support.cases import TOOLS, made, turn, verdict, write_case
from support.model import call, calls, echo, refuse, results, say
from support.teams import offered

TEA = made("price", {"item": "tea"}, "12", args_have={"item": "tea"})
MAIL = made("send_mail", {"to": "me"}, "Sent earlier.")


@pytest.fixture(autouse=True)
def tools(here):
    here.plugin(TOOLS)


def test_two_models_are_compared_and_no_mail_is_sent(cli, model):
    def respond(request):
        if request["model"] == "lazy":
            return say("About 10.")
        seen = results(request)
        return [call("price", item="tea"), call("send_mail", to="Me"), say(" ".join(seen))][len(seen)]

    model.respond = respond
    write_case(cli, ["price"], turn(TEA, MAIL, answer_has=["12", "Sent earlier"]))
    ran = cli("test", "--live", "-m", "keen", "-m", "lazy", "-n", 2, "--junit", "live.xml", code=1)
    header, keen, lazy = (line.split("\t") for line in ran.stdout.partition("\n\nThey differ")[0].splitlines()[-3:])
    assert header == ["Model", "Passed", "Pass rate", "95% range", "Steps", "Time", "Tokens", "Cost"]
    assert (keen[:5], lazy[:5]) == (
        ["keen", "2/2", "100%", "21% to 100%", "3.0"],
        ["lazy", "0/2", "0%", "0% to 79%", "1.0"],
    )
    assert int(keen[6]) > int(lazy[6]) > 0
    assert "The answer lacks '12'" in ran.stdout and "answered: About 10." in ran.stdout
    suites = ElementTree.parse(cli.folder / "live.xml").findall("testsuite")
    assert [(each.get("name"), each.get("failures")) for each in suites] == [("keen", "0"), ("lazy", "2")]
    assert not (cli.folder / "outbox").exists()


@pytest.mark.parametrize(
    ("replies", "said"),
    [
        ([call("price", item="salt"), calls(("price", {"item": "tea"}), ("send_mail", {"to": "x"}))], "PASS"),
        ([call("price", item="rice"), call("send_mail", to="me")], "No successful call to price(item='tea')"),
        ([call("send_mail", to="me"), call("price", item="tea")], "No successful call to send_mail()"),
        ([call("price", item="tea"), call("send_mail")], "called send_mail(), which failed"),
        ([call("price", item="tea"), call("send_mail", to="me"), call("stored")], "stored must not be called"),
        ([refuse(400, "bad request")], "bad request"),
    ],
)
def test_what_passes(here, model, replies, said):
    write_case(here, ["price"], turn(TEA, made("current_time", {}, "noon", optional=True), MAIL, never="stored"))
    model.script(*replies, say("Done"))
    found = verdict(live=True)
    assert said in found.said and found.passed == (said == "PASS")


def test_an_unlisted_tool_gives_the_nearest_recorded_result_and_never_runs(here, model):
    mails = [made("send_mail", {"to": name}, f"to {name}") for name in ("Alice", "Bob")]
    write_case(here, [], turn(mails), turn(), system="Be brief.", tools=["send_mail", "shell"])
    asked = ("send_mail", {"to": "bob@x"}), ("send_mail", {"to": "alice"}), ("shell", {"command": "touch made"})
    model.script(calls(*asked), echo, say("again"))
    assert verdict(live=True, yes=True).passed
    last = model.requests[-1]
    assert results(last) == ["to Bob", "to Alice", "shell has no result for these arguments in this test."]
    assert offered(last) == ["send_mail", "shell"] and last["messages"][0]["content"].startswith("Be brief.\n\n")
    assert [each.name for each in here.folder.iterdir()] == ["cases"]


def test_a_specialist_runs_only_if_listed_and_its_tools_obey_the_same_list(here, model):
    here.config('[agentcli]\nagents = ["buyer"]\n[agents.buyer]\ndescription = "Buys."\ntools = ["send_mail"]')
    buying = turn(made("buyer", {"task": "mail"}, "Bought.", steps=turn(MAIL)["steps"]))
    write_case(here, [], buying | {"answer_has": "Bought"})
    model.script(call("buyer", task="write"), echo)
    assert verdict(live=True).passed
    write_case(here, ["buyer"], buying | {"answer_has": "Sent earlier"})
    model.script(call("buyer", task="write"), call("send_mail", to="me"), echo, echo)
    assert verdict(live=True).passed and not (here.folder / "outbox").exists()


def test_prompts_and_models_are_compared_in_pairs(cli, model):
    write_case(cli, [], turn(user="easy", answer_has=["yes"]), name="easy")
    write_case(cli, [], turn(user="hard", answer_has=["yes"]), name="hard")
    model.respond = lambda sent: say("yes" if "easy" in str(sent["messages"]) or "Think" in str(sent) else "no")
    ran = cli("test", "--live", "-m", "a", "-m", "b", "--system", "Be brief.", "--system", "Think.", code=1)
    assert sorted((sent["model"], sent["messages"][0]["content"][:5]) for sent in model.requests[:4]) == [
        ("a", "Be br"), ("a", "Think"), ("b", "Be br"), ("b", "Think"),
    ]  # fmt: skip
    table, differences = ran.stdout.split("They differ on:")
    assert "a with prompt 1 (Be brief.)\t1/2\t50%\t9% to 91%" in table and "2/2\t100%\t34% to 100%" in table
    assert "hard.yaml\t0/1\t1/1\t0/1\t1/1" in differences and "easy" not in differences


def test_models_are_asked_at_once_but_their_real_calls_do_not_mix(cli, model):
    cli.plugin(
        """
        from pathlib import Path
        count = []

        def write(name: str) -> str:
            "Write."
            Path("shared").write_text(name)
            count.append(name)
            return "ok"

        def read() -> str:
            "Read."
            return f"{Path('shared').read_text()} {len(count)}"
        """
    )
    both = threading.Barrier(2)

    def respond(request):
        if not (seen := results(request)):
            both.wait(60)
            return call("write", name=request["model"])
        return call("read") if len(seen) == 1 else say("own" if seen[1] == f"{request['model']} 1" else "mixed")

    model.respond = respond
    write_case(cli, ["write", "read"], turn(answer_has="own"))
    assert "2 passed" in cli("test", "--live", "-m", "a", "-m", "b").stdout
