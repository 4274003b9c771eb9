"""Prints the seconds that DuckDB takes to write the rows of a Parquet export again.

usage: duckdb_parquet.py EXPORT OUT ROUNDS

The rows are in DuckDB's own tables in memory before the clock starts. It uses all cores, and Snappy as we do.
"""

import json
import pathlib
import sys
import time

import duckdb

export, out = map(pathlib.Path, sys.argv[1:3])
rounds = int(sys.argv[3])
out.mkdir()
database = duckdb.connect()
tables = [folder.name for folder in export.iterdir()]
for table in tables:
    rows = database.read_parquet(f"{export}/{table}/**/*.parquet", hive_partitioning=False)
    rows.to_table(table)

seconds = []
for _ in range(rounds):
    start = time.perf_counter()
    for table in tables:
        database.table(table).write_parquet(str(out / table), compression="snappy")
    seconds.append(time.perf_counter() - start)
print(json.dumps(seconds))
