"""Opens an export with the program that people use for it, and prints what that found as JSON."""

import json
import os
import sys
from collections import Counter

QUERY = "SELECT name, count(*) AS launches FROM launches GROUP BY name ORDER BY name"


def perfetto(path):
    from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent

    with open(path, "rb") as file:
        packets = Trace.FromString(file.read()).packet
    names, begun, depth, flows, counters = {}, Counter(), Counter(), Counter(), []
    tracks = {packet.track_descriptor.uuid for packet in packets}
    arguments = 0
    for packet in packets:
        sequence = packet.trusted_packet_sequence_id
        names.update({(sequence, name.iid): name.name for name in packet.interned_data.event_names})
        if not packet.HasField("track_event"):
            continue
        event = packet.track_event
        assert event.track_uuid in tracks
        if event.type in (TrackEvent.TYPE_SLICE_BEGIN, TrackEvent.TYPE_INSTANT):
            begun[event.name or names[sequence, event.name_iid]] += 1
        if event.type == TrackEvent.TYPE_COUNTER:
            counters.append(event.counter_value)
        depth[event.track_uuid] += {TrackEvent.TYPE_SLICE_BEGIN: 1, TrackEvent.TYPE_SLICE_END: -1}.get(event.type, 0)
        flows.update([*event.flow_ids, *event.terminating_flow_ids])
        arguments += len(event.debug_annotations)
    return {
        "slices": begun,
        "unclosed": sum(map(abs, depth.values())),
        "flows": sum(ends > 1 for ends in flows.values()),
        "peak": max(counters),
        "arguments": arguments,
    }


def hta(folder):
    from hta.trace_analysis import TraceAnalysis

    analysis = TraceAnalysis(trace_dir=folder)
    times = analysis.get_temporal_breakdown(visualize=False).iloc[0]
    # The queue grows at each launch call, and shrinks at the kernel that is tied to it.
    changes = analysis.get_queue_length_time_series()[0]
    return {"busy_us": float(times["compute_time(us)"]), "launches": len(changes) // 2}


def sqlite(path):
    import sqlite3

    return sqlite3.connect(path).execute(QUERY).fetchall()


def duckdb(folder):
    import duckdb

    duckdb.read_parquet(f"{folder}/launches/*/*/*.parquet", hive_partitioning=True).create_view("launches")
    return duckdb.sql(QUERY).fetchall()


def spark(folder):
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    from pyspark.sql import SparkSession

    session = SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false").getOrCreate()
    session.read.parquet(f"{folder}/launches").createOrReplaceTempView("launches")
    return session.sql(QUERY).collect()


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](sys.argv[2])))
