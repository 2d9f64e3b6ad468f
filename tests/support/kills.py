"""Kills a run at a random point, resumes its session, and checks what survived. The kill benchmark uses it too."""

import json
import signal
import time
from collections import Counter

from agentcli.messages import calls_in, results_in
from agentcli.middleware.history import INTERRUPTED
from agentcli.sessions.store import Store
from support.model import calls, say, text_of
from support.program import wait_until

STEPS = 6
PLUGIN = '''
    import time

    def work(job: str) -> str:
        """Does a job."""
        with open(f"{job.partition('/')[0]}.log", "a") as log:
            print(job, file=log, flush=True)
        time.sleep(0.01)
        return f"done {job} " + "结果" * 2000
'''


def respond(request):
    """Two calls in each step, whose jobs are all different, and then an answer."""
    messages = request["messages"]
    question = [text_of(message) for message in messages if message["role"] == "user"][-1]
    step = sum(message["role"] == "assistant" for message in messages)
    if question == "go on" or step == STEPS:
        return say("All ", 0.005, "done.")
    first, *rest = calls(*(("work", {"job": f"{question}/{step}{side}"}) for side in "ab"), thought="Working.")
    return [first, 0.005, *rest]


def prepare(cli, model):
    cli.plugin(PLUGIN)
    model.respond = respond


def kill_and_resume(cli, model, name, choose, how=signal.SIGKILL, resume_env=None):
    """Gives what the session held last after the kill."""
    before = len(model.requests)
    # Counting requests, and not only time, spreads the kills over the whole turn on a machine of any speed.
    requests, delay = choose.randrange(STEPS + 2), choose.random()
    process = cli.start("ask", name, "--session", name, "--json", stdout=(shown := open(cli.folder / "shown", "w")))  # noqa: SIM115
    shown.close()
    wait_until(lambda: len(model.requests) - before >= requests or process.poll() is not None)
    time.sleep(delay * (0.05 if requests else 1.5))
    process.send_signal(how)
    process.communicate(timeout=60)  # its stderr closes once the run itself is gone, behind a warm helper too

    log = cli.folder / f"{name}.log"
    log.touch()
    started, store = log.read_text().split(), Store(cli.home / "sessions.db")
    stored = store.open(name, cli.folder).messages
    assert store.database.rows("PRAGMA integrity_check") in ([], [("ok",)])
    store.close()
    jobs = {call["id"]: call["args"]["job"] for call in calls_in(stored)}
    finished = {key: result.text for key, result in results_in(stored).items() if result.status != "error"}
    assert set(started) <= set(jobs.values()), "a tool started before its call was stored"
    for event in map(json.loads, (cli.folder / "shown").read_text("utf-8", "replace").split("\n")[:-1]):
        if event["type"] == "observation" and event["ok"]:
            assert finished.get(event["id"]) == event["text"], "a result was shown and then lost"

    assert cli("ask", "go on", "--session", name, env=resume_env).stdout == "All done.\n"
    assert not model.faults
    sent = {each["tool_call_id"]: text_of(each) for each in model.requests[-1]["messages"] if each["role"] == "tool"}
    assert sent == {call: finished.get(call, INTERRUPTED) for call in jobs}
    assert Counter(log.read_text().split()) == dict.fromkeys(started, 1), "a call ran again"
    if not stored:
        return "before the question was stored"
    if len(finished) < len(jobs):
        return "with a call open"
    return "after the answer" if stored[-1].type == "ai" else "waiting for the model"
