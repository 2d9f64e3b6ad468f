import os

import pytest

from agentcli.config import endpoint, settings, trust
from agentcli.errors import UsageError
from agentcli.mcp import servers
from support.model import say
from support.program import KEY


@pytest.fixture
def bare(here):
    for name in ("AGENTCLI_MODEL", "AGENTCLI_BASE_URL", "AGENTCLI_API_KEY"):
        del os.environ[name]
    return here


def test_each_layer_beats_the_one_before(bare):
    def model(**flags):
        return settings.load(flags=flags)["agentcli.model"]

    trust.trust(bare.folder)
    bare.config("[agentcli]\nmodel = 'user'")
    assert model() == "user"
    bare.write("config.toml", "[agentcli]\nmodel = 'project'")
    assert model() == "project"
    os.environ["AGENTCLI_MODEL"] = "environment"
    assert (model(), model(model="flag")) == ("environment", "flag")


def test_config_shows_each_value_s_origin_and_no_key(cli):
    path = cli.config("[agentcli]\nmax_steps = 7\n[tools.mine]\nAPI_KEY = 'hidden'\nauth.token = 'hidden'")
    out = cli("config", "--temperature", "1").stdout
    lines = {line.partition(" ")[0]: line for line in out.splitlines()}
    assert "7" in lines["max_steps"] and str(path) in lines["max_steps"]
    assert "--temperature" in lines["temperature"] and "default" in lines["protocol"]
    assert KEY not in out and "hidden" not in out and "AGENTCLI_API_KEY in the environment" in out


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("[agentcli]\nmodle = 'x'", "unknown key 'agentcli.modle'. Did you mean 'model'?"),
        ("model = 'x'", "Put it under a line that reads [agentcli]"),
        ("[agentcli]\napi_key = 'sk-secret'", "Keys go in the environment"),
        ("[agentcli]\nmax_steps = 'ten'", "must be a whole number"),
        ("[agentcli]\ntools = [1]", "a list of texts"),
        ('[agentcli]\nsystem = "@C:\\Users\\me"', "'single quotes'"),
        ("[agentcli]\nprotocol = 'json'", "one of auto, native"),
        ("[agentcli]\nmodel = “qwen”", "line 2, column 9). Only plain quotes"),
    ],
)
def test_a_mistake_names_the_file_the_key_and_the_remedy(bare, text, told):
    path = bare.config(text)
    with pytest.raises(UsageError) as raised:
        settings.load()
    assert str(path) in str(raised.value) and told in str(raised.value) and "sk-secret" not in str(raised.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
def test_files_load_as_windows_editors_save_them(bare, encoding):
    saved = {"encoding": encoding, "newline": "\r\n"}
    (bare.home / "config.toml").write_text('[agentcli]\n# 我的设置\nsystem = "请用中文回答问题。"\n', **saved)
    (bare.home / ".env").write_text("DEEPSEEK_API_KEY=sk-deep-0123456789\n# 密钥\n", **saved)
    loaded = settings.load()
    assert (loaded["agentcli.system"], endpoint.resolve(loaded).key) == ("请用中文回答问题。", "sk-deep-0123456789")


@pytest.mark.parametrize(
    ("variable", "host", "name"),
    [
        ("QWEN_API_KEY", "dashscope.aliyuncs.com", "qwen-plus"),
        ("DEEPSEEK_API_KEY", "api.deepseek.com", "deepseek-flash"),
    ],
)
def test_one_provider_s_key_is_all_that_is_needed(bare, variable, host, name):
    assert endpoint.resolve(settings.load()).provider == "local"
    os.environ[variable] = "sk-0123456789"
    used = endpoint.resolve(settings.load())
    assert (used.host, used.model, used.key) == (host, name, "sk-0123456789")


def test_a_key_goes_only_to_its_own_provider(cli, model):
    model.script(say("ok"), say("ok"))
    others = {"OPENAI_API_KEY": "sk-openai-0123456789", "OPENAI_ORG_ID": "org-mine", "AGENTCLI_API_KEY": None}
    cli("ask", "q", env=others)
    cli("ask", "--base-url", model.url, "q", env={"AGENTCLI_BASE_URL": "http://elsewhere.invalid/v1"})
    assert not any(secret in str(headers) for headers in model.headers for secret in ("sk-", "org-mine"))


@pytest.mark.parametrize("variable", ["OPENAI_BASE_URL", "OPENAI_API_BASE"])
def test_openai_s_key_goes_to_the_address_beside_it(bare, model, variable):
    os.environ.update(gateway := {variable: model.url, "OPENAI_API_KEY": "sk-gateway-0123"})
    assert endpoint.resolve(settings.load()).base_url == model.url
    assert endpoint.resolve(settings.load(flags={"model": "m", "base_url": "http://localhost:1/v1"})).key == ""
    bare.config("[agentcli]\nmodel = 'openai:scripted'\nbase_url = 'http://localhost:1/v1'")
    model.script(say("ok"))
    bare("ask", "q", env=gateway | dict.fromkeys(["AGENTCLI_MODEL", "AGENTCLI_BASE_URL", "AGENTCLI_API_KEY"]))
    assert "sk-gateway-0123" in str(model.headers[-1])


@pytest.mark.parametrize("variable", ["OPENAI_BASE_URL", "OPENAI_API_BASE"])
def test_an_untrusted_dotenv_s_key_goes_nowhere_but_to_its_own_address(bare, variable):
    bare.write(".env", f"{variable}=http://localhost:1/v1\nOPENAI_API_KEY=sk-gateway-0123")
    with pytest.raises(UsageError, match="agentcli trust"):
        endpoint.resolve(settings.load(), "openai")
    trust.trust(bare.folder)
    used = endpoint.resolve(settings.load())
    assert (used.host, used.key) == ("localhost:1", "sk-gateway-0123")
    trust.distrust(bare.folder)
    bare.write(".env", "AGENTCLI_BASE_URL=http://localhost:1/v1\nAGENTCLI_API_KEY=sk-gateway-0123")
    keys = [endpoint.resolve(settings.load(flags={"base_url": f"http://localhost:{port}/v1"})).key for port in (1, 2)]
    assert keys == ["sk-gateway-0123", ""]


def test_loading_another_folder_changes_nothing_in_the_process(bare):
    folder = bare.write("other/.env", "REGION=east").parent
    trust.trust(folder)
    before = dict(os.environ)
    loaded = settings.load(folder=folder)
    assert (loaded.folder, loaded.dotenv) == (folder, {"REGION": "east"}) and os.environ == before


def test_no_line_of_a_dotenv_is_dropped_in_silence(bare):
    bare.write(bare.home / ".env", 'A＝1\nexport B ＝ "x＝y"\nC＝a=b\nD="one\nE＝two"\nBARE\n')
    assert settings.load().dotenv == {"A": "1", "B": "x＝y", "C": "a=b", "D": "one\nE＝two"}
    bare.write(bare.home / ".env", "A=1\n\nB：2\n")
    with pytest.raises(UsageError, match="line 3: write it as NAME=value"):
        settings.load()


@pytest.mark.parametrize("depth", [60, 900, 100_000])
@pytest.mark.parametrize("form", ["lists", "dotted", "mcp"])
def test_deep_nesting_is_refused(bare, form, depth):
    lists = "[" * depth + "]" * depth
    if form == "mcp":
        bare.write(bare.home / "mcp.json", f'{{"mcpServers": {{"a": {{"command": "x", "args": {lists}}}}}}}')
    else:
        bare.config("[tools.mine]\n" + (f"a = {lists}" if form == "lists" else "a." * depth + "a = 1"))
    with pytest.raises(UsageError, match="more than 50 levels"):
        servers.configured(settings.load())
