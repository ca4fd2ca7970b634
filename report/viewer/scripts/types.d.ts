// The shapes of the datasets that the C files beside this directory write, and of what is made of
// them. Times are nanoseconds from the run's start.

type Cell = number | string | null;

/** A row by its columns' names. The query that made it says which there are. */
type Row = Record<string, any>;

interface Rows {
    columns: string[];
    rows: Cell[][];
}

interface Content {
    rows: number;
    kept: number;
    longest: boolean; // whether the rows kept are the longest, and not the first
    help?: string;
    columnHelp?: Record<string, string | null>;
}

interface Run {
    index: number; // among the page's runs
    name: string;
    arguments: string; // for `calltap view` to show the same
    command: string | null;
    status: string | null;
    selection: string | null;
    wall: number;
    began: number; // milliseconds since 1970
    from: number | null;
    until: number | null;
    summary: string;
    hasEvents: boolean;
    tables: string[];
    apis: {name: string; tone: string; isPlumbing: boolean; drives: boolean}[]; // as in apis.c
    metrics: Record<string, {label: string; meaning?: string | null}>;
    contents: Record<string, Content>;
}

/** What the address is to hold, by name. What is empty or false is left out. */
type View = Record<string, Cell | undefined | false>;

interface Showing {
    run: Run;
    runs: Run[];
    asked: URLSearchParams;
    remember(view: View): void;
    signal: AbortSignal; // for when the part leaves the screen
}

interface Part {
    id: string;
    title: string;
    datasets: string[]; // the part is left out for a run that has none of them
    spansRuns?: true; // it is shown once, and not for each run
    show(showing: Showing): Promise<Child>;
}

type Child = Node | string | null | undefined | false | Child[];

/** A name and its value, in a tooltip. Those with no value are left out. */
type Fact = [string, Cell | Node | undefined | false];

/** The values that a finding's rows have in its table, and the link to it on the timeline. */
interface Evidence {
    table: string;
    rows: Record<string, Cell | undefined>;
    event: Child;
}

// ---- The timeline's dataset ----

interface PackedLane {
    resolution: number;
    gaps: number[];
    lengths: number[];
    counts: number[];
    names?: number[];
    details?: number[]; // for each single event
    busy?: number[]; // these two for each block of several
    longest?: number[];
    values?: number[]; // the last value; for a block, then the lowest and the highest
}

interface TimelineProcess {
    number: number;
    title: string;
    host: string;
    pid: number;
    job: number | null;
    rank: number | null;
    start: number;
    end: number;
}

interface TrackOf<Lanes> {
    kind: 'thread' | 'samples' | 'holds' | 'releases' | 'waits' | 'queue' | 'counter' | 'path';
    process: number;
    name: string;
    tid: number | null;
    hasIntervals?: true; // of a counter: its values do not hold until the next
    start: number;
    end: number;
    lanes: Lanes[];
}

interface PackedTimeline {
    tracksLeftOut: number;
    eventsLeftOut: number;
    arrowsInAll: number;
    processes: TimelineProcess[];
    tracks: TrackOf<PackedLane>[];
    path: PackedLane[]; // one, or none
    // from which track and when, to which and how much later, 1 for a message, bytes, tag
    arrows: [number, number, number, number, number, number | null, number | null][];
    // Each is a category, a space and a name. A hold's category is held/LOCK, and a wait's
    // awaited/LOCK. That of a stretch of the path is path/KIND/PROCESS/TID, with the tid 0 for a
    // device.
    names: string[];
    details: Record<string, Cell>[];
    idle: string[];
}

// ---- The timeline, unpacked ----

interface Lane {
    track: Track;
    depth: number;
    size: number;
    resolution: number;
    starts: Float64Array;
    ends: Float64Array;
    counts: number[];
    names: number[];
    details: Int32Array; // -1 for a block
    busy: Float64Array;
    longest: Float64Array;
    values: Float64Array; // these three of a counter
    lows: Float64Array;
    highs: Float64Array;
}

interface Track extends TrackOf<Lane> {
    owner: TimelineProcess;
    group: Group;
    thread?: Track; // of its samples, holds or waits
    samples?: Track; // of a thread
    top: number; // NaN while it is hidden
    isMinor: boolean;
}

interface Arrow {
    from: Track;
    start: number;
    to: Track;
    end: number;
    isMessage: boolean;
    bytes: number | null;
    tag: number | null;
}

interface Group {
    process: TimelineProcess;
    tracks: Track[];
    folded: boolean;
    startsFolded: boolean;
    mark: string; // what makes it a process that the run is about
    top: number;
}

/** One line of the picture: a host, a process, a lane, or a track that has none. */
interface Line {
    top: number;
    height: number;
    label: string;
    group?: Group;
    track?: Track;
    lane?: Lane;
}

/** What is pointed at. `index` is -1 for the line as a whole. */
interface Spot {
    line: Line;
    index: number;
}

/** A place that an event leads to. */
interface Lead {
    label: string;
    text: string;
    track: Track;
    lane: Lane | undefined;
    time: number;
    mayMiss?: true; // there need be no event at that time
}

/** Each name and each set of details has a bit for each of the search's terms that it has. */
interface Matches {
    all: number;
    names: Uint8Array;
    details: Uint8Array;
    lanes: Set<Lane>;
}

interface EventName {
    name: string;
    tone: string;
    shade: number;
    isPlumbing: boolean;
    lock?: string; // of a hold
    awaits?: string; // the lock of a wait
    kind?: string; // of a stretch of the path
    tracks?: Track[]; // likewise: its thread, or the queues that it may be on
}

interface Timeline {
    packed: PackedTimeline;
    names: EventName[];
    groups: Group[];
    lanes: Lane[];
    arrows: Arrow[];
    showsMinor: boolean;
    lines: Line[];
    path: Line | null; // it stays on the screen, under the others
    height: number;
}

/** All that a picture of a timeline depends on. */
interface Scene {
    timeline: Timeline;
    from: number;
    until: number;
    width: number;
    height: number;
    gutter: number;
    scroll: number;
    selected: Spot | null;
    hovered: Spot | null;
    matches: Matches | null;
    showsArrows: boolean;
    showsPath: boolean;
    drawnArrows: Arrow[];
    stretch: [number, number] | null; // that is marked
    band: [number, number] | null; // being dragged out
}
