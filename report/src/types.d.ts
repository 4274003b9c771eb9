// The data that `analysis/src/report` gives the page, and the types that several modules share.
// Times are in nanoseconds from the page's zero. Keys that end in `_ns` are as the commands print them.

interface Span {
  start: number;
  end: number;
}

interface PageData {
  runs: Run[];
  comparison: Comparison | null;
  timeline: {
    kinds: Kind[];
    frames: { text: string; label: string }[];
    /** The numbers of each stack's frames, innermost first. */
    stacks: number[][];
    work_sheets: Sheet[];
    host_sheets: Sheet[];
    groups: Group[];
  };
  is_served: boolean;
  left_out: { content: "events" | "work_details" | "host_details"; from: number; event_count: number }[];
}

/** A row of one of the listings in `docs/columns.md`, or an object of the summary. */
type Row = Record<string, any>;

interface Histogram {
  low: number;
  high: number;
  bins: number[];
}

interface Run {
  path: string;
  /** The time of the trace that is 0 on the page. */
  zero_ns: string;
  summary: Summary;
  /** The index in the trace of each process of the summary. */
  process_indices: number[];
  /** In the order of the summary's kernels. */
  kernels: { name: string; histogram: Histogram | null }[];
  gemms: Gemm[];
  gaps: Gap[];
  ranks: Row[];
  /** By the numbers that kinds have. */
  kernel_rows: number[];
  problems: { label: string; row: number | null }[];
}

/** What `hsatap summary --format json` prints. */
interface Summary {
  commands: string[][];
  complete: boolean;
  verdict: string;
  virtual_gpu: boolean;
  alignment: string | null;
  calls: number;
  launches: number;
  copies: number;
  processes: Row[];
  kernels: Row[];
  functions: Row[];
  directions: Row[];
  ranges: Row[];
  items: { level: string; pid: number | null; text: string }[];
  highlights: { topic: string; text: string }[];
  devices: Row[];
  idle_by_cause: Record<string, number>;
  straggler: { rank: number } | null;
  stalls: { text: string }[];
  job: { text: string; caveats: string[] } | null;
}

interface Gemm {
  row: Row;
  problem: string | null;
  /** The GPU whose peaks its roofline has. */
  product?: string | null;
  kernel: string;
  histogram: Histogram | null;
}

interface Gap {
  start: number;
  length: number;
  process: number;
  pid: number;
  gpu: number;
  device: string;
  cause: string;
  waited_on: string;
  next: string;
}

interface Comparison {
  remarks: string[];
  totals: Row[];
  changes: { row: Row; label: string; histograms: (Histogram | null)[] }[];
}

type Category = "kernel" | "collective" | "copy" | "memory" | "range" | "call";

interface Sums {
  count: number;
  total: number;
  longest: number;
  amount: number;
  amount_count: number;
}

/** What many events have in common. */
interface Kind {
  run: number;
  category: Category;
  name: string;
  /** What became of its events, if they have no duration. */
  state?: string;
  /** Whether another event accounts for its time. */
  is_nested?: boolean;
  stack?: number;
  kernel?: number;
  problem?: number;
  comm?: string;
  bytes?: number;
  sums: Sums;
}

interface Sheet {
  first: number;
  part: number;
}

/** A process. `data.js` adds the members that have no key in the JSON: `id`, `group` and `lane`. */
interface Group {
  id: number;
  run: number;
  label: string;
  process: number;
  pid: number;
  rank: number | null;
  lanes: Lane[];
}

interface Lane {
  group: Group;
  category: Category;
  label: string;
  depth: number;
  gpu: number | null;
  blocks: Block[];
}

/** What ties events together: the two halves of a call's ID, or 0 and the number of a collective. */
type Link = [number, number];

interface Block extends Span {
  id: number;
  lane: Lane;
  count: number;
  part: number;
  detail_part: number | null;
  links: [Link, Link] | null;
  /** Each kind that it has, with how many events. */
  kinds: [number, number][];
  outline: { levels: number[]; kinds: number[] } | null;
}

/** The events of a block, in the order of their starts. */
interface Columns {
  kinds: Float64Array;
  starts: Float64Array;
  ends: Float64Array;
  linkHighs: Float64Array;
  linkLows: Float64Array;
  amounts: Float64Array;
}

interface TraceEvent extends Span {
  block: Block;
  index: number;
  kind: Kind;
  link: Link | null;
  amount: number;
}

/** What the address holds. Each value is text, and is empty if it is not set. */
interface State {
  view: string;
  range: string;
  event: string;
  gap: string;
  process: string;
  toggled: string;
  search: string;
  tab: string;
  row: string;
  /** The ID of the section to scroll to. */
  at: string;
}

type Child = Node | string | null | undefined | false | Child[];

/** One row of the timeline. The heading of a collapsed process draws several lanes. */
interface TimelineRow {
  group: Group;
  lanes: Lane[];
  isHeading: boolean;
}

/** The events of one kind in the time that the tables are about. */
interface Measured {
  kind: Kind;
  sums: Sums;
  durations: number[];
}

/** What a table is about: one run, and maybe only a range of its time. */
interface Scope {
  run: Run;
  index: number;
  range: Span | null;
  measured: Measured[];
}

interface Tab {
  id: string;
  title: string;
  /** Whether a run has anything to show in it. */
  isUseful(run: Run): boolean;
  render(scope: Scope): Child;
  /** Whether it is about both runs of a comparison, and so is shown once. */
  isShared?: boolean;
}

interface Column<T> {
  title: string;
  value(row: T): any;
  /** Numbers have this, and text does not. */
  format?(value: number): string;
  /** Whether long text takes several lines. */
  wraps?: boolean;
  /** Where its cell leads. */
  target?(row: T): Partial<State> | null;
}
