// Decodes what `analysis/src/report/block.rs` codes.

class ColumnReader {
  /** @param {Uint8Array} bytes @param {number} count */
  constructor(bytes, count) {
    this.bytes = bytes;
    this.count = count;
    this.position = 0;
  }

  /** The next column. Its numbers can have over 32 bits, which JavaScript's shifts would cut off. */
  plain() {
    const { bytes, count } = this;
    const values = new Float64Array(count);
    const lowBytes = this.position;
    let position = lowBytes + count;
    for (let index = 0; index < count; index++) {
      const low = bytes[lowBytes + index];
      let magnitude = low >> 1;
      let weight = 128;
      let byte;
      do {
        byte = bytes[position++];
        magnitude += (byte & 127) * weight;
        weight *= 128;
      } while (byte >= 128);
      values[index] = low & 1 ? -magnitude - 1 : magnitude;
    }
    this.position = position;
    return values;
  }

  /**
   * The next column, which holds differences from earlier events.
   * @param {Int32Array} models
   */
  differences(models) {
    const values = this.plain();
    for (let index = 0; index < values.length; index++) {
      if (models[index] >= 0) values[index] += values[models[index]];
    }
    return values;
  }
}

/**
 * For each event, the index of the previous one of its kind, or -1.
 * @param {Float64Array} kinds
 */
function modelsOf(kinds) {
  const latest = new Map();
  const models = new Int32Array(kinds.length);
  for (let index = 0; index < kinds.length; index++) {
    models[index] = latest.get(kinds[index]) ?? -1;
    latest.set(kinds[index], index);
  }
  return models;
}

/** @param {Uint8Array} bytes @param {Block} block @returns {Columns} */
export function decodeEvents(bytes, block) {
  const reader = new ColumnReader(bytes, block.count);
  const kinds = reader.plain();
  const models = modelsOf(kinds);
  // These three come as gaps, durations and steps, and are summed in place.
  const starts = reader.differences(models);
  const ends = reader.differences(models);
  const linkHighs = reader.differences(models);
  const linkLows = reader.differences(models);
  const amounts = reader.differences(models);

  let time = block.start;
  let link = 0;
  for (let index = 0; index < block.count; index++) {
    starts[index] += time;
    ends[index] += starts[index];
    linkLows[index] += link;
    time = ends[index];
    link = linkLows[index];
  }
  return { kinds, starts, ends, linkHighs, linkLows, amounts };
}

/**
 * The number of each event's detail.
 * @param {Uint8Array} bytes
 * @param {Columns} columns
 */
export function decodeDetailNumbers(bytes, { kinds }) {
  return new ColumnReader(bytes, kinds.length).differences(modelsOf(kinds));
}
