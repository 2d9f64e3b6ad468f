"""An edit takes effect at once, in a running chat and through the cache."""

import os
import sys

import pytest

from support.model import call, echo

VALUE = 'import helper\ndef value():\n    "Doc."\n    return helper.N\nvalue.__doc__ = f"Gives {helper.N}."\n'


def save_unnoticed(file, text):
    """With the same size and time as before."""
    before = file.stat()
    file.write_text(text)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_a_saved_plugin_or_helper_is_reloaded_with_one_notice(here, bench):
    helper = here.plugin("from _deep import N", "helper.py")
    deep, plugin = here.plugin("N = 1", "_deep.py"), here.plugin(VALUE)
    assert bench.text("value") == "1" and bench.notices() == []
    save_unnoticed(deep, "N = 2")
    assert bench.text("value") == "2" and bench.notices() == ["Reloaded mine.py."]
    helper.write_text("N = 3")
    assert bench.text("value") == "3"
    plugin.unlink()
    assert "value" not in bench.specs()


@pytest.mark.parametrize("broken", ["\nN = (", "\nN = 1 / 0"])
def test_a_broken_save_keeps_the_last_good_version(here, new_bench, broken):
    helper = here.plugin("N = 1", "helper.py")
    here.plugin(VALUE)
    new_bench().specs()
    bench = new_bench()
    bench.specs()  # from the cache, so the good version has not even been imported
    helper.write_text(broken)
    assert bench.text("value") == "1"
    [notice] = bench.notices()
    assert f"{helper}:2" in notice and "last good version" in notice
    helper.write_text("N = 2")
    assert bench.text("value") == "2"


def test_other_plugins_keep_their_state(here, bench):
    here.plugin('seen = []\ndef count():\n    "Doc."\n    seen.append(1)\n    return len(seen)', "counter.py")
    assert bench.text("count") == "1"
    here.plugin('def other(): "Doc."')
    assert bench.text("count") == "2"


def test_a_module_from_elsewhere_is_watched_too(here, new_bench, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    outside = here.write("src/outside_lib.py", "N = (")
    here.plugin(f"import sys\nsys.path.append({str(outside.parent)!r})\n" + VALUE.replace("helper", "outside_lib"))
    bench = new_bench()
    assert f"{outside}:1" in bench.notices()[0]
    outside.write_text("N = 1")
    assert bench.text("value") == "1"
    save_unnoticed(outside, "N = 2")
    assert bench.text("value") == "2"
    outside.write_text("N = 3")
    assert new_bench().specs()["value"].description == "Gives 3."


def test_the_cache_spares_imports_and_is_never_stale(here, new_bench):
    helper = here.plugin("N = 1", "helper.py")
    here.plugin("open('imports', 'a').write('x')\n" + VALUE)
    first = new_bench()
    assert first.specs()["value"].description == "Gives 1."
    first.close()
    cached = new_bench()
    assert cached.specs()["value"].description == "Gives 1."
    assert (here.folder / "imports").read_text() == "x"
    assert cached.text("value") == cached.text("value") == "1"
    assert (here.folder / "imports").read_text() == "xx"
    save_unnoticed(helper, "N = 2")
    assert new_bench().specs()["value"].description == "Gives 2."
    for file in (here.home / "cache/tools").iterdir():
        file.write_text("{damaged")
    assert new_bench().specs()["value"].description == "Gives 2."


def test_the_cache_follows_variables_and_data_read_at_import(here, new_bench, monkeypatch):
    here.plugin("""
        import os, pathlib
        def city(): pass
        city.__doc__ = pathlib.Path(__file__).with_name("cities.txt").read_text() + os.getenv("REGION", "")
    """)
    cities = here.plugin("Paris", "cities.txt")
    assert new_bench().specs()["city"].description == "Paris"
    monkeypatch.setenv("REGION", "!")
    assert new_bench().specs()["city"].description == "Paris!"
    cities.write_text("Rome")
    assert new_bench().specs()["city"].description == "Rome!"


def test_a_save_takes_effect_at_the_next_step_of_a_turn(cli, model):
    helper = cli.plugin("N = 1", "helper.py")
    cli.plugin(VALUE)

    def edit(request):
        helper.write_text("N = 2")
        return call("calculator", expression="1")

    model.script(call("value"), edit, call("value"), echo)
    ran = cli("ask", "go")
    assert ran.stdout == "2\n" and ran.stderr.count("Reloaded mine.py.") == 1


@pytest.mark.parametrize("ending", ["reload", "close"])
def test_what_a_dropped_version_wrote_reaches_its_file(here, bench, ending):
    here.plugin('''
        import csv
        class Log:
            writers = [csv.writer(open("rows.csv", "a"))]
        def note():
            """Note."""
            Log.writers[0].writerow(["a", 1])
    ''')
    bench.text("note")
    assert not (here.folder / "rows.csv").read_text()
    if ending == "reload":
        here.plugin('def note(): "Changed."')
        bench.text("note")
    else:
        bench.close()
    assert (here.folder / "rows.csv").read_text() == "a,1\n"
