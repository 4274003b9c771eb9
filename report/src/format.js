// Numbers and commands as text. Times and sizes read exactly as the commands print them.

/**
 * Rounds a tie to the even digit, as Rust does.
 * @param {number} value
 * @param {number} decimals
 */
function fixed(value, decimals) {
  const scaled = value * 10 ** decimals;
  const isTie = Number.isInteger(value * 2 ** (decimals + 1)) && Math.abs(scaled % 1) === 0.5;
  const rounded = isTie ? (2 * Math.round(scaled / 2)) / 10 ** decimals : value;
  return rounded.toFixed(decimals);
}

/**
 * Three digits, in the unit that suits.
 * @param {number} value
 * @param {number} step
 * @param {string[]} units
 */
function scaled(value, step, units) {
  let unit = 0;
  while (value >= 999.5 && unit + 1 < units.length) {
    value /= step;
    unit++;
  }
  let decimals = 2;
  if (value >= 9.995) decimals = 1;
  if (value >= 99.95 || unit === 0) decimals = 0;
  return `${fixed(value, decimals)} ${units[unit]}`;
}

/** @param {number} nanoseconds */
export function formatTime(nanoseconds) {
  return scaled(nanoseconds, 1000, ["ns", "us", "ms", "s"]);
}

/** @param {number} bytes */
export function formatSize(bytes) {
  return scaled(bytes, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]);
}

/**
 * A time on the timeline's axis.
 * @param {number} nanoseconds
 */
export function formatMoment(nanoseconds, decimals = 6) {
  return `${fixed(nanoseconds / 1e9, decimals)} s`;
}

/** @param {number} count */
export function formatCount(count) {
  return count.toLocaleString("en");
}

/** @param {number} count @param {string} one */
export function counted(count, one, many = `${one}s`) {
  return `${formatCount(count)} ${count === 1 ? one : many}`;
}

/** @param {number} value */
export function formatReal(value) {
  const precision = value >= 1000 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 };
  return value.toLocaleString("en", precision);
}

/** @param {number} share */
export function formatPercent(share, decimals = 1) {
  return `${fixed(100 * share, decimals)}%`;
}

/**
 * TFLOP/s or GB/s, as `hsatap gemms` prints them.
 * @param {number} rate
 */
export function formatRate(rate) {
  return fixed(rate, rate < 1 ? 4 : 1);
}

/** @param {number} percent */
export function formatChange(percent) {
  return `${percent < 0 ? "" : "+"}${fixed(percent, 1)}%`;
}

/**
 * A command on a run's trace, to paste in a shell.
 * @param {string} name
 * @param {Run} run
 */
export function commandOn(name, { path }, flags = "") {
  const isPlain = /^[\w./+:@%,-]+$/.test(path);
  const word = isPlain ? path : `'${path.replaceAll("'", "'\\''")}'`;
  return `hsatap ${name} ${word} ${flags}`.trimEnd();
}

/**
 * A time of the page as `--from` and `--until` take it.
 * @param {Run} run
 * @param {number} time
 */
export function timeFlag(run, time) {
  const absolute = BigInt(run.zero_ns) + BigInt(Math.round(time));
  return `@${absolute > 0 ? absolute : 0}`;
}
