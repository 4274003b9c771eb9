"""Opens an export with the program that people use for it, and prints what that found as JSON."""

import json
import os
import sys
import zlib

QUERY = "SELECT name, count(*) AS launches FROM launches GROUP BY name ORDER BY name"


def annotation_value(annotation, texts):
    """A number, a text or a list. Dictionaries are not needed, and come back as None."""
    if annotation.array_values:
        return [annotation_value(item, texts) for item in annotation.array_values]
    field = annotation.WhichOneof("value")
    if field == "string_value_iid":
        return texts[annotation.string_value_iid]
    return getattr(annotation, field) if field else None


def perfetto(path):
    """Every slice and instant, and every value of the memory counters, by Perfetto's own definitions."""
    from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent

    with open(path, "rb") as file:
        blocks = Trace.FromString(file.read()).packet
    packets = Trace.FromString(b"".join(zlib.decompress(block.compressed_packets) for block in blocks)).packet

    event_names = {}
    categories = {}
    argument_names = {}
    texts = {}
    tracks = {}
    latest_slices = {}
    slices = []
    memory = []
    for packet in packets:
        for name in packet.interned_data.event_names:
            event_names[name.iid] = name.name
        for name in packet.interned_data.event_categories:
            categories[name.iid] = name.name
        for name in packet.interned_data.debug_annotation_names:
            argument_names[name.iid] = name.name
        for text in packet.interned_data.debug_annotation_string_values:
            texts[text.iid] = text.str.decode()
        if packet.HasField("track_descriptor"):
            descriptor = packet.track_descriptor
            tracks[descriptor.uuid] = "calls" if descriptor.HasField("thread") else descriptor.name
        if not packet.HasField("track_event"):
            continue

        event = packet.track_event
        track = tracks[event.track_uuid]
        if event.type == TrackEvent.TYPE_COUNTER:
            memory.append(event.counter_value)
        elif event.type == TrackEvent.TYPE_SLICE_END:
            # The export writes each end right after its beginning, and leaves the sorting to the reader.
            latest_slices.pop(event.track_uuid)["end"] = packet.timestamp
        else:
            is_instant = event.type == TrackEvent.TYPE_INSTANT
            found = {
                "name": event.name or event_names[event.name_iid],
                "categories": [categories[iid] for iid in event.category_iids],
                "track": track,
                "track_id": event.track_uuid,
                "start": packet.timestamp,
                "end": packet.timestamp if is_instant else None,
                "flows": [*event.flow_ids, *event.terminating_flow_ids],
                "args": {
                    argument_names[each.name_iid]: annotation_value(each, texts) for each in event.debug_annotations
                },
            }
            latest_slices[event.track_uuid] = found
            slices.append(found)
    return {"slices": slices, "memory": memory}


def hta(folder):
    from hta.trace_analysis import TraceAnalysis

    analysis = TraceAnalysis(trace_dir=folder)
    times = analysis.get_temporal_breakdown(visualize=False).iloc[0]
    # The queue grows at each launch call, and shrinks at the kernel that is tied to it.
    changes = analysis.get_queue_length_time_series()[0]
    return {"busy_us": float(times["compute_time(us)"]), "launches": len(changes) // 2}


def hta_launches(folder):
    from hta.trace_analysis import TraceAnalysis

    analysis = TraceAnalysis(trace_dir=folder)
    statistics = analysis.get_cuda_kernel_launch_stats(visualize=False, include_memory_events=False)[0]
    return statistics["correlation"].tolist()


def tracelens(path):
    """What its performance report says of the GPU's time, and which sheets it has."""
    sys.path.insert(0, os.environ["HSATAP_TEST_TRACELENS"])
    from TraceLens.Reporting.generate_perf_report_pytorch import generate_perf_report_pytorch

    sheets = generate_perf_report_pytorch(path, output_csvs_dir="report", kernel_summary=True)
    times = sheets["gpu_timeline"].set_index("type")["time ms"]
    return {
        "busy_ms": float(times["computation_time"]),
        "rows": {name: len(sheet) for name, sheet in sheets.items()},
    }


def hta_collectives(folder):
    from hta.trace_analysis import TraceAnalysis

    analysis = TraceAnalysis(trace_dir=folder)
    by_type, _kernels = analysis.get_gpu_kernel_breakdown(visualize=False)
    communication = by_type[by_type["kernel_type"] == "COMMUNICATION"]
    overlap = analysis.get_comm_comp_overlap(visualize=False)
    return {"ranks": len(overlap), "communication_us": float(communication["sum"].sum())}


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


READERS = {
    reader.__name__: reader
    for reader in (perfetto, hta, hta_launches, hta_collectives, tracelens, sqlite, duckdb, spark)
}

if __name__ == "__main__":
    reader_name, path = sys.argv[1:]
    print(json.dumps(READERS[reader_name](path)))
