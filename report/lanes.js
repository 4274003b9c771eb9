// The timeline's data. A lane is one row of slices that do not overlap, in the order of time.
// Times are in nanoseconds from the start of the trace.
/* exported unpackRows, firstEndingAfter, extentOf */

// analysis/src/report/timeline.rs packs each slice into this many numbers.
const NUMBERS_PER_SLICE = 5;

// A lane has a typed array for each property of its slices, since there can be 400,000 of them.
function unpackLane([process, label, isHost, numbers]) {
  const size = numbers.length / NUMBERS_PER_SLICE;
  const lane = { process, label, isHost, size };
  for (const property of ["starts", "ends", "names", "counts", "calls"]) {
    lane[property] = new Float64Array(size);
  }

  let start = 0;
  let call = 0;
  for (let index = 0; index < size; index++) {
    const first = NUMBERS_PER_SLICE * index;
    start += numbers[first];
    call += numbers[first + 4];
    lane.starts[index] = start;
    lane.ends[index] = start + numbers[first + 1];
    lane.names[index] = numbers[first + 2];
    lane.counts[index] = numbers[first + 3];
    lane.calls[index] = call;
  }
  return lane;
}

// The rows of the timeline: the lanes, with a heading of size 0 above those of each process.
function unpackRows(packedLanes) {
  const rows = [];
  for (const lane of packedLanes.map(unpackLane)) {
    if (lane.process !== rows.at(-1)?.process) {
      rows.push({ process: lane.process, label: lane.process, size: 0 });
    }
    rows.push(lane);
  }
  return rows;
}

// The index of the first slice of a lane, from `low` on, that ends at or after a time.
function firstEndingAfter(lane, time, low = 0) {
  let high = lane.size;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (lane.ends[middle] < time) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

// The time that some rows cover, or null if they have no slices.
function extentOf(rows) {
  let start = Infinity;
  let end = 0;
  for (const lane of rows.filter((row) => row.size > 0)) {
    start = Math.min(start, lane.starts[0]);
    end = Math.max(end, lane.ends.at(-1));
  }
  return start === Infinity ? null : { start, end };
}
