"""Runs the 30 checks through Assay and Soda 3 on Parquet, MySQL and Trino. `scripts/measure engines` calls it."""

import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import tools
from reads import wrong_checks
from server import CACHE, HERE, Command, log, psql
from timing import table, timed

ASSAY, POSTGRES, MYSQL, TRINO, *CHOSEN = sys.argv[1:]
VENV = CACHE / "venv/soda3-engines/bin"
ROWS = {"parquet": 5_000_000, "mysql": 1_000_000, "trino": 1_000_000}
TABLES = ["orders", "customers", "regions"]
ROUNDS = 5
# How many rounds warm the server, for each line of the result. Trino's JVM is still compiling after one.
WARMING = {"parquet": [1], "mysql": [1], "trino": [1, 20]}
Json = dict[str, Any]


def postgres(*arguments: str | Path) -> str:
    return subprocess.check_output(psql("-d", f"{POSTGRES}/postgres", *arguments), cwd=HERE, text=True)


def columns(table: str) -> dict[str, str]:
    pairs = "json_object_agg(attname, format_type(atttypid, atttypmod) ORDER BY attnum)"
    return dict(
        json.loads(
            postgres("-c", f"SELECT {pairs} FROM pg_attribute WHERE attrelid = '{table}'::regclass AND attnum > 0")
        )
    )


def trino(sql: str) -> list[list[Any]]:
    headers = {"X-Trino-User": "bench"}
    url, body, rows = f"http://{urlsplit(TRINO).netloc}/v1/statement", sql.encode(), []
    while url:
        with urllib.request.urlopen(urllib.request.Request(url, body or None, headers)) as reply:
            page = json.load(reply)
        if "error" in page:
            raise OSError(page["error"]["message"])
        rows += page.get("data", [])
        url, body = page.get("nextUri", ""), b""
    return rows


def on_parquet(folder: Path) -> tuple[str, Json]:
    for name in TABLES:
        postgres("-c", f"\\copy {name} TO {folder}/export CSV HEADER")
        kinds = json.dumps(columns(name))
        statements = [
            f"COPY (FROM read_csv('{folder}/export', header = true, columns = {kinds})) TO '{folder}/{name}.parquet'",
            f"CREATE VIEW {name} AS FROM '{folder}/{name}.parquet'",
        ]
        script = (
            "import duckdb, sys; duckdb.connect(sys.argv[1]).execute('SET enable_progress_bar = false;' + sys.argv[2])"
        )
        subprocess.check_call([VENV / "python", "-c", script, folder / "views.db", ";".join(statements)])
    return f"file://{folder}", {"type": "duckdb", "path": str(folder / "views.db"), "read_only": True}


def on_mysql(folder: Path) -> tuple[str, Json]:
    url = urlsplit(MYSQL)
    client = ["mysql", "--local-infile", f"-h{url.hostname}", f"-u{url.username}", f"-p{url.password}", "-e"]
    sql = "SET GLOBAL local_infile = 1, GLOBAL innodb_buffer_pool_size = 1073741824;"
    sql += "CREATE DATABASE bench; USE bench; SET sql_mode = '', time_zone = '+00:00';"
    for name in TABLES:
        rows = postgres("-c", "SET TimeZone = UTC", "-c", f"COPY {name} TO STDOUT")
        (folder / name).write_text(rows.replace("+00", ""))
        kinds = ", ".join(f"{column} {kind}" for column, kind in columns(name).items())
        kinds = kinds.replace("timestamp with time zone", "datetime(6)").replace(" text", " varchar(100)")
        sql += f"CREATE TABLE {name} ({kinds});"
        sql += f"LOAD DATA LOCAL INFILE '{folder}/{name}' INTO TABLE {name}; ANALYZE TABLE {name};"
    subprocess.run([*client, sql], check=True, capture_output=True)
    source = {
        "type": "mysql",
        "host": url.hostname,
        "username": url.username,
        "password": url.password,
        "database": "bench",
    }
    return MYSQL.replace("?", "/bench?"), source


def on_trino(_: Path) -> tuple[str, Json]:
    for _attempt in range(120):
        try:
            trino("SELECT max(name) FROM tpch.tiny.nation")
            break
        except OSError:
            time.sleep(1)
    trino("CREATE SCHEMA iceberg.bench")
    for name in TABLES:
        trino(f"CREATE TABLE iceberg.bench.{name} AS TABLE postgresql.public.{name}")
    url = urlsplit(TRINO)
    source = {"type": "trino", "host": url.hostname, "port": url.port, "username": "bench", "http_scheme": "http"}
    return TRINO.replace("?", "/iceberg/bench?"), {
        **source,
        "auth_type": "NoAuthentication",
        "catalog": "iceberg",
        "schema": "bench",
    }


def soda_checks(engine: str) -> str:
    """In the engine's own SQL."""
    checks = (HERE / "suites/soda3/checks.yml").read_text().replace("'1 day'", "'1' day")
    checks = re.sub(r"'(\d{4}-01-01 00:00:00)\+00'", r"timestamp '\1'", checks)
    if engine == "mysql":
        checks = re.sub(r"count\(\*\) FILTER \(WHERE (.*)\)", r"count(CASE WHEN \1 THEN 1 END)", checks)
    return checks


def compare(engine: str, folder: Path) -> list[list[str]]:
    postgres("-v", f"rows={ROWS[engine]}", "-f", "dataset.sql")
    expected = tools.read_lines(postgres("-f", "expected.sql"))
    url, source = {"parquet": on_parquet, "mysql": on_mysql, "trino": on_trino}[engine](folder)
    (suite := folder / "suite").mkdir()
    for manifest in (HERE / "suites/assay").iterdir():
        (suite / manifest.name).write_text(manifest.read_text().replace("public.", ""))
    (folder / "checks.yml").write_text(soda_checks(engine))
    (folder / "source.yml").write_text(
        json.dumps({"data_source bench": {**source, "sampler": {"disable_samples": True}}})
    )
    commands: list[tuple[Command, tools.Reader]] = [
        ([ASSAY, "check", suite, "--url", url, "--output", "json"], tools.read_assay),
        ([VENV / "soda", "scan", "-d", "bench", "-c", folder / "source.yml", folder / "checks.yml"], tools.read_soda3),
    ]
    rounds = [[timed(command, {}) for command, _ in commands] for _ in range(max(WARMING[engine]) + ROUNDS)]
    for (command, read), run in [pair for runs in rounds for pair in zip(commands, runs, strict=True)]:
        if wrong := wrong_checks(read(run.stdout), expected):
            sys.exit(f"{command[0]} is wrong on {engine}: {wrong}\n{run.stdout[-3000:]}{run.stderr[-3000:]}")
    lines = []
    for warming in WARMING[engine]:
        by_tool = list(zip(*rounds[warming : warming + ROUNDS], strict=True))
        own, soda = (statistics.median(run.wall_seconds for run in runs) for runs in by_tool)
        memory = [f"{max(run.peak_mib for run in runs):.0f}" for runs in by_tool]
        times = [f"{figure:.2f}" for figure in (own, soda, soda / own)]
        lines.append([engine, f"{ROWS[engine]:,}", str(warming), *times, *memory])
        log(" ".join(lines[-1]))
    return lines


def at_scale(schema: str, folder: Path) -> list[str]:
    rules = [
        ("beforeDateTime", "orderdate", {"datetime": "1998-01-01"}),
        ("notNull", "custkey", {}),
        ("positive", "totalprice", {}),
        ("expectedValues", "orderstatus", {"list": ["F", "O", "P"]}),
        ("matchesPattern", "clerk", {"pattern": "^Clerk#"}),
    ]
    specs = [
        {
            "description": "Measured.",
            "warehouse": "w",
            "table": f"tpch.{schema}.orders",
            "rule": rule,
            "fields": [field],
            "properties": given,
        }
        for rule, field, given in rules
    ]
    items = [
        {"apiVersion": "assay.dev/v1alpha1", "kind": "QualityCheck", "metadata": {"name": f"c{n}"}, "spec": spec}
        for n, spec in enumerate(specs)
    ]
    (folder / "tpch.json").write_text(json.dumps(items))
    run = timed([ASSAY, "check", folder / "tpch.json", "--url", TRINO, "--output", "json"], {})
    statements = (
        f"""SELECT query_id FROM system.runtime.queries WHERE source = 'assay' AND query LIKE '%"{schema}"."orders"%'"""
    )
    read = trino(
        "SELECT sum(processed_input_rows) FROM system.runtime.tasks "
        f"WHERE stage_id LIKE '%.1' AND query_id IN ({statements})"
    )
    rows = json.loads(run.stdout)["results"][0]["evaluatedRows"]
    return [schema, f"{rows:,}", f"{run.peak_mib:.0f}", str(len(trino(statements))), f"{read[0][0]:,}"]


def main() -> None:
    engines = CHOSEN or list(ROWS)
    with tempfile.TemporaryDirectory() as scratch:
        folders = {engine: Path(scratch, engine) for engine in engines}
        for folder in folders.values():
            folder.mkdir()
        lines = [line for engine, folder in folders.items() for line in compare(engine, folder)]
        print(table([["Engine", "Rows", "Warming", "Assay s", "Soda s", "Ratio", "Assay MiB", "Soda MiB"], *lines]))
        if "trino" in engines:
            lines = [at_scale(schema, Path(scratch)) for schema in ["tiny", "sf1"]]
            print(table([["TPC-H", "Rows", "Assay MiB", "Statements", "Rows read"], *lines]))


if __name__ == "__main__":
    main()
