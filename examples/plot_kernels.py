"""Plots where a trace's GPU time went, and when.

    pip install polars matplotlib
    python plot_kernels.py TRACE kernels.png
"""

import sys

import hsatap
import polars
from matplotlib import pyplot

trace_path, picture_path = sys.argv[1:]
trace = hsatap.open(trace_path)
summary = trace.summary()

launches = polars.DataFrame(trace.launches()).drop_nulls("duration_ns")
launches = launches.with_columns(
    seconds=(polars.col("start_ns") - summary["start_ns"]) / 1e9,
    microseconds=polars.col("duration_ns") / 1e3,
)
costliest = polars.DataFrame(trace.kernels()).head(8)

figure, (totals, over_time) = pyplot.subplots(2, figsize=(10, 7), layout="constrained")
for place, kernel in enumerate(costliest.iter_rows(named=True)):
    own = launches.filter(symbol=kernel["symbol"])
    totals.barh(-place, kernel["total_ns"] / 1e6)
    over_time.scatter(own["seconds"], own["microseconds"], s=6)

labels = [name[:50] for name in costliest["name"]]
totals.set_yticks(range(0, -len(labels), -1), labels, parse_math=False)
totals.set(xlabel="GPU time, ms")
over_time.set(xlabel="Start, s", ylabel="Duration, µs", yscale="log")
times = "virtual" if trace.is_virtual else "measured"
figure.suptitle(f"{len(launches)} launches, with {times} times. The trace is {summary['verdict']}", wrap=True)
figure.savefig(picture_path)
