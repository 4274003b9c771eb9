"""Reads other tools' files with no help from hsatap, and prints what it found as JSON."""

import csv
import gzip
import json
import re
import sqlite3
import sys
from decimal import Decimal
from pathlib import Path

SUFFIX = re.compile(r"_[0-9a-f]{8}(_[0-9a-f]{4}){3}_[0-9a-f]{12}")
GUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def connect(path):
    return sqlite3.connect(f"{Path(path).absolute().as_uri()}?mode=ro", uri=True)


def json_durations(file):
    content = json.load(file, parse_float=Decimal)
    for process in content.get("rocprofiler-sdk-tool", []):
        for record in process["buffer_records"]["kernel_dispatch"]:
            yield record["end_timestamp"] - record["start_timestamp"]
    for event in content.get("traceEvents", []):
        if event.get("cat") == "kernel":
            yield round(event["dur"] * 1000)
        elif "dev-id" in event.get("args", {}) and not event["name"].startswith(("Copy", "Fill", "<barrier")):
            yield int(event["args"]["DurationNs"])


def kernels(path):
    """How many kernels a file has, and their total time in nanoseconds."""
    if path.endswith(".db"):
        return connect(path).execute("SELECT count(*), sum(duration) FROM kernels").fetchone()
    if path.endswith(".rpd"):
        query = "SELECT count(*), sum(end - start) FROM op WHERE opType = 'KernelExecution'"
        return connect(path).execute(query).fetchone()
    with (gzip.open if path.endswith(".gz") else open)(path, "rt") as file:
        if ".csv" in path:
            rows = list(csv.DictReader(file))
            start, end = ("BeginNs", "EndNs") if "EndNs" in rows[0] else ("Start_Timestamp", "End_Timestamp")
            durations = [int(row[end]) - int(row[start]) for row in rows]
        else:
            durations = list(json_durations(file))
    return len(durations), sum(durations)


def objects(database, kind):
    return dict(database.execute("SELECT name, sql FROM sqlite_master WHERE type = ?", [kind]))


def layouts(database):
    """What AMD's scripts compare of each table, without the ID in its name."""
    found = {}
    for table, sql in objects(database, "table").items():
        pragmas = ("table_xinfo", "foreign_key_list", "index_list")
        parts = [database.execute(f"PRAGMA {pragma}({table})").fetchall() for pragma in pragmas]
        checks = re.findall(r"CHECK \(.*?\)\)", sql)
        found[SUFFIX.sub("", table)] = GUID.sub("", SUFFIX.sub("", repr([parts, checks])))
    return found


def rocpd(real_path, our_path):
    """The tables and views in which an export differs from a file of rocprofv3's."""
    real = connect(real_path)
    ours = connect(our_path)
    our_layouts = layouts(ours)
    differences = [table for table, layout in layouts(real).items() if our_layouts.get(table) != layout]

    def contents(view):
        cursor = ours.execute(f"SELECT * FROM {view}")
        names = [column[0] for column in cursor.description]
        # AMD's views of totals round their averages down to a nanosecond.
        rounded = ([round(cell) if isinstance(cell, float) else cell for cell in row] for row in cursor)
        return names, sorted(map(repr, rounded))

    # As AMD's scripts do, this makes their views anew over the tables.
    views = {name: sql for name, sql in objects(real, "view").items() if not name.startswith("rocpd_")}
    for sql in views.values():
        ours.execute(sql.replace("CREATE VIEW", "CREATE TEMPORARY VIEW"))
    for name in views:
        by_amds_view = contents(f"temp.{name}")
        if name in objects(ours, "view") and contents(f"main.{name}") != by_amds_view:
            differences.append(name)
    return {"differences": differences, "kernels": len(contents("temp.kernels")[1])}


if __name__ == "__main__":
    question, *paths = sys.argv[1:]
    print(json.dumps({"kernels": kernels, "rocpd": rocpd}[question](*paths)))
