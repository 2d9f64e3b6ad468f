"""A group-by on a large CSV file: query_data beside DuckDB itself, in time and peak memory.

    python benchmarks/data.py [ROWS [TRIES]]

ROWS is 10 million unless given. Each figure is the best of three fresh processes, imports included. The target is
1.3 times DuckDB's CPU time for a clean file, and 3 times for one with a title or subtotals. Needs POSIX.
"""

import os
import subprocess
import sys
import tempfile
import time
from decimal import Decimal
from itertools import islice
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SQL = "SELECT city, count(*), round(sum(amount)) FROM data GROUP BY city ORDER BY city"

WRITE = """
import duckdb, sys
duckdb.sql(f'''COPY (
    SELECT i AS id, DATE '2024-01-01' + (hash(i, 1) % 366)::INT AS date,
        ['北京', '上海', '广州', '深圳', 'Berlin', 'São Paulo', 'New York'][1 + (hash(i, 2) % 7)::INT] AS city,
        'item ' || hash(i, 3) % 500 AS product, 1 + hash(i, 4) % 20 AS quantity,
        (hash(i, 5) % 500000 / 100)::DECIMAL(9, 2) AS amount
    FROM range({sys.argv[2]}) t(i)) TO '{sys.argv[1]}' ''')
"""
DUCKDB = """
import duckdb, sys
duckdb.sql("SET enable_progress_bar = false")
for city, count, total in duckdb.sql(sys.argv[2].replace("FROM data", f"FROM '{sys.argv[1]}'")).fetchall():
    print(city, count, int(total), sep=" | ")
"""
OURS = """
import sys, tomllib
from pathlib import Path
from agentcli.plugin import Context
from plugins.data import query_data
config = tomllib.loads(Path("config.toml").read_text("utf-8"))["tools"]["data"]
print(query_data(*sys.argv[1:], Context(None, Path(), Path(), config)).text)
"""


def run(source, *args):
    """CPU seconds, seconds, peak megabytes and the lines printed."""
    started = time.perf_counter()
    command = [sys.executable, "-c", source, *map(str, args)]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE) as process:
        printed = process.stdout.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("A run failed.")
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return usage.ru_utime + usage.ru_stime, time.perf_counter() - started, megabytes, printed.splitlines()


def compare(folder, rows, tries, form):
    """DuckDB gets the clean file, and query_data the same rows in this `form`."""
    clean = path = Path(folder, f"{rows}.csv")
    if not clean.exists():
        run(WRITE, clean, rows)
    if form != "clean":
        path = Path(folder, "report.csv")
        with clean.open(encoding="utf-8") as lines, path.open("w", encoding="utf-8") as out:
            out.write("Sales report\nAmounts in yuan\n\n" + next(lines))
            while group := list(islice(lines, 1000)):
                out.writelines(group)
                if form == "subtotals":
                    out.write(f"Subtotal,,,,,{sum(Decimal(line.rpartition(',')[2]) for line in group)}\n")
    print(f"{rows:,} rows, {path.stat().st_size / 1e6:.0f} MB, {form}")
    theirs = min(run(DUCKDB, clean, SQL) for _ in range(tries))
    ours = min(run(OURS, path, SQL) for _ in range(tries))
    if [line for line in ours[3][1:] if not line.startswith("Note")] != theirs[3]:
        sys.exit(f"The results differ: {theirs[3]} and {ours[3]}")
    for name, (cpu, seconds, megabytes, _) in {"DuckDB": theirs, "query_data": ours}.items():
        print(f"  {name:12}CPU {cpu:5.2f} s ({cpu / theirs[0]:.2f} x), {seconds:.2f} s in all, {megabytes:.0f} MB")


if __name__ == "__main__":
    count, tries = (int(each) for each in [*sys.argv[1:], *["10000000", "3"][len(sys.argv) - 1 :]])
    print(SQL)
    with tempfile.TemporaryDirectory() as folder:
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed program does not compile its modules each time
        os.environ["PYTHONPYCACHEPREFIX"] = folder
        for rows, form in ((count, "clean"), (count, "title"), (count // 20, "subtotals"), (count, "subtotals")):
            compare(folder, rows, tries, form)
