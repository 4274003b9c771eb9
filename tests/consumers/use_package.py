"""usage: use_package.py HSATAP SCENE

Uses `import hsatap` on the trace `t`, and compares what it gives with what the command prints.
"""

import _thread
import json
import os
import re
import resource
import subprocess
import sys
import threading
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

import hsatap

COMMAND, SCENE = sys.argv[1:]
ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n"


def printed(verb, *words):
    ran = subprocess.run([COMMAND, verb, "t", *words, "--format", "json"], capture_output=True, text=True, check=False)
    assert ran.returncode < 2, ran.stderr
    return [json.loads(line) for line in ran.stdout.splitlines()]


@contextmanager
def raises(kind, text):
    try:
        yield
    except kind as error:
        assert text in str(error), error
    else:
        raise AssertionError(f"no {kind.__name__} about {text}")


def assert_same_in_arrow(listing, expected):
    """A cell of no one shape is text in Arrow, and JSON if it is nested."""
    import pyarrow

    table = pyarrow.table(listing)
    table.validate(full=True)
    assert table.schema == pyarrow.schema(listing)
    assert table.num_rows == len(expected)
    for row, wanted in zip(table.to_pylist(), expected):
        assert list(row) == list(wanted)
        for key, value in wanted.items():
            is_as_text = isinstance(row[key], str) and not isinstance(value, str)
            assert (json.loads(row[key]) if is_as_text else row[key]) == value, (key, row)


def listings():
    trace = hsatap.open("t")
    launch = printed("launches")[3]
    cases = [
        (trace.calls(), "calls"),
        (trace.calls(api="hip", outermost=True), "calls --api hip --outermost"),
        (trace.calls(failed=True), "calls --failed"),
        (trace.launches(), "launches"),
        (trace.launches(name=["Cijk*", "empty"], last="1h"), "launches --name Cijk* --name empty --last 1h"),
        (trace.launches(pid=launch["pid"], tid=[launch["tid"]]), f"launches --pid {launch['pid']}"),
        (trace.launches(until=f"@{launch['start_ns']}"), f"launches --until @{launch['start_ns']}"),
        (trace.calls(from_=0.01, until=timedelta(hours=1)), "calls --from 10ms"),
        (trace.copies(), "copies"),
        (trace.ranges(), "ranges"),
        (trace.kernels(), "kernels"),
        (trace.kernels(by="line"), "kernels --by line"),
        (trace.gemms(), "gemms --stacks"),
    ]
    for listing, command in cases:
        expected = printed(*command.split())
        assert expected, command
        assert list(listing) == expected, command
        assert_same_in_arrow(listing, expected)

    schema = subprocess.check_output([COMMAND, "sql", "--schema"], text=True)
    for table in re.findall(r"CREATE TABLE (\w+)", schema):
        [expected] = printed("sql", f"SELECT count(*) AS n FROM {table}")
        rows = list(getattr(trace, table)())
        assert len(rows) == expected["n"], table
        assert rows or table in ("collectives", "ranks")
        assert_same_in_arrow(trace.listing(table), rows)

    assert [trace.summary()] == printed("summary")
    assert [trace.summary(pid=launch["pid"])] == printed("summary", "--pid", str(launch["pid"]))
    assert trace.check() == printed("check")
    assert trace.is_virtual


def consumers():
    import duckdb
    import pandas
    import polars
    import pyarrow

    trace = hsatap.open(Path("t"))
    launches = trace.launches()
    expected = printed("launches")
    total = sum(row["duration_ns"] for row in expected)
    frame = polars.DataFrame(launches)
    assert frame["duration_ns"].sum() == total
    assert frame["grid"].to_list() == [row["grid"] for row in expected]
    assert frame["stack"].to_list() == [row["stack"] for row in expected]
    assert pandas.DataFrame.from_arrow(launches)["duration_ns"].sum() == total
    assert duckdb.sql("SELECT sum(duration_ns) FROM launches").fetchall() == [(total,)]
    pairs = duckdb.sql("SELECT count(*) FROM launches a, launches b").fetchall()
    assert pairs == [(len(expected) ** 2,)]
    assert polars.DataFrame(trace.launches(name="none such")).columns == launches.columns

    query = "SELECT name, count(*) AS n, avg(duration_ns) AS mean FROM launches GROUP BY name"
    assert_same_in_arrow(trace.sql(query), printed("sql", query))
    mixed = trace.sql("VALUES (NULL, 1, 1, NULL), (2, 9e999, 'a', NULL)")
    assert [column.to_pylist() for column in pyarrow.table(mixed).columns] == [
        [None, 2],
        [1.0, float("inf")],
        ["1", "a"],
        [None, None],
    ]


def errors():
    import pyarrow

    with raises(hsatap.TraceError, "nowhere: No such file"):
        hsatap.open("nowhere")
    with raises(hsatap.TraceError, "not a trace"):
        hsatap.open("site-packages")
    trace = hsatap.open("t")
    with raises(hsatap.QueryError, "no such column: colour"):
        trace.sql("SELECT colour FROM launches")
    with raises(hsatap.QueryError, "one SELECT"):
        trace.sql("DROP TABLE launches")
    with raises(hsatap.QueryError, "no process has that PID or rank"):
        trace.launches(rank=7)
    with raises(ValueError, "last: `soon` is not a time"):
        trace.launches(last="soon")
    with raises(ValueError, "`cuda` is not one of"):
        trace.calls(api="cuda")
    with raises(ValueError, "the list is empty"):
        trace.launches(pid=[])
    with raises(TypeError, "no filter `colour`"):
        trace.launches(colour="red")
    with raises(TypeError, "pid: '1'"):
        trace.launches(pid="1")

    whole = len(list(trace.calls()))
    sealed = next(Path("t").glob("process-*/sealed"))
    os.truncate(sealed, sealed.stat().st_size - 100)
    with raises(hsatap.TraceError, "allow_damage"):
        list(hsatap.open("t").calls())
    with raises(OSError, sealed.parent.name):
        pyarrow.table(hsatap.open("t").calls())
    assert len(list(hsatap.open("t", allow_damage=True).calls())) <= whole
    assert not hsatap.open("t").summary()["complete"]


def streaming():
    import pyarrow

    def peak_bytes():
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024

    calls = hsatap.open("t").calls()
    pyarrow.RecordBatchReader.from_stream(calls).read_next_batch()
    before = peak_bytes()
    streamed = sum(batch.nbytes for batch in pyarrow.RecordBatchReader.from_stream(calls))
    assert streamed > 200e6, streamed
    assert peak_bytes() - before < streamed / 4, (peak_bytes() - before, streamed)

    # The other thread runs only while the GIL is released, and nothing else ends this query.
    sys.setswitchinterval(1000)
    trace = hsatap.open("t")
    threading.Timer(0.2, _thread.interrupt_main).start()
    with raises(KeyboardInterrupt, ""):
        trace.sql(ENDLESS)


globals()[SCENE]()
print(json.dumps(SCENE))
