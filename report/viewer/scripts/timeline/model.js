// The timeline's data: unpacked, and laid out as lines.

import {hasJobs} from 'scripts/names.js';
import {groupBy} from 'scripts/sums.js';
import {toneOf} from 'scripts/theme.js';

export const RULER_HEIGHT = 24;
export const LANE_HEIGHT = 22;
const HEADING_HEIGHT = 22;
const COUNTER_HEIGHT = 38;
const TRACK_GAP = 3;
const MINOR_SHARE = 0.05;
const BRIEF_SHARE = 0.01;
const ASPECTS = new Map([['samples', 'running'], ['waits', 'waiting for'], ['holds', 'holding'],
    ['releases', 'holding']]);
const PATH_TONES = new Map([['code', 'own'], ['network', 'mpi'], ['blocked', 'idle'],
    ['cpu_wait', 'idle']]);

/** @param {PackedLane} packed @param {Track} track @param {number} depth @returns {Lane} */
function unpackLane(packed, track, depth) {
    const {resolution, gaps, lengths, counts, names = [], details = [], values} = packed;
    const size = gaps.length;
    const column = (/** @type {unknown} */ needed) => new Float64Array(needed ? size : 0);
    const lane = {track, depth, size, resolution, counts, names, details: new Int32Array(size),
        starts: column(true), ends: column(true), busy: column(!values), longest: column(!values),
        values: column(values), lows: column(values), highs: column(values)};
    for (let i = 0, single = 0, block = 0, now = 0; i < size; i++) {
        const merged = counts[i] > 1;
        lane.starts[i] = now + gaps[i];
        lane.ends[i] = now += gaps[i] + lengths[i];
        if (values) {
            const at = single + 3 * block;
            lane.values[i] = values[at];
            lane.lows[i] = values[merged ? at + 1 : at];
            lane.highs[i] = values[merged ? at + 2 : at];
        } else {
            lane.details[i] = merged ? -1 : details[single];
            lane.busy[i] = merged ? packed.busy?.[block] ?? 0 : lengths[i];
            lane.longest[i] = merged ? packed.longest?.[block] ?? 0 : lengths[i];
        }
        single += merged ? 0 : 1;
        block += merged ? 1 : 0;
    }
    return lane;
}

/**
 * Hosts by their first rank; on each, the ranks, those that drive a device, and then the rest.
 * @param {Group[]} groups
 */
function putInOrder(groups) {
    groups.sort((a, b) => Number(!a.mark) - Number(!b.mark));
    groups.sort(({process: a}, {process: b}) => Number(a.rank === null) - Number(b.rank === null) ||
        Number(a.job) - Number(b.job) || Number(a.rank) - Number(b.rank));
    const hosts = [...new Set(groups.map(({process}) => process.host))];
    const indexes = new Map(hosts.map((host, index) => [host, index]));
    return groups.sort((a, b) =>
        Number(indexes.get(a.process.host)) - Number(indexes.get(b.process.host)));
}

/**
 * Puts queues beside the threads that feed them. Where a process has such a thread, one that only
 * idles or briefly takes locks is minor: most are a library's own. A thread's samples, waits and
 * holds follow it. Waits and holds that fill next to none of its life are minor too.
 * @param {Group} group
 * @param {Timeline['names']} names
 */
function arrangeTracks(group, names) {
    const threads = new Map(group.tracks.filter(({kind}) => kind === 'thread').map(
        (track) => [track.tid, track]));
    const drivers = new Set(group.tracks.filter(({kind, lanes}) => kind === 'thread' &&
        lanes.some((lane) => lane.names.some((name) => !names[name].isPlumbing))));
    const orderOf = (/** @type {Track} */ track) =>
        drivers.has(track) ? 0 : 1 + ['queue', 'thread', 'counter'].indexOf(track.kind);
    const busyShare = (/** @type {Track} */ {lanes: [lane], start, end}) => (lane?.names.reduce(
        (time, name, i) => time + (names[name].tone === 'idle' ? 0 : lane.busy[i]), 0) ?? 0) /
        (end - start || 1);
    for (const track of threads.values()) {
        track.isMinor = drivers.size > 0 && !drivers.has(track) && track.tid !== track.owner.pid &&
            busyShare(track) < MINOR_SHARE;
    }
    const aspects = [...ASPECTS.keys()].flatMap(
        (aspect) => group.tracks.filter(({kind}) => kind === aspect));
    for (const track of aspects) {
        track.thread = threads.get(track.tid);
        track.isMinor = Boolean(track.thread?.isMinor) ||
            (track.kind !== 'samples' && busyShare(track) < BRIEF_SHARE);
        if (track.thread && track.kind === 'samples')
            track.thread.samples = track;
    }
    const beside = groupBy(aspects, (track) => track.thread);
    group.tracks = group.tracks.filter(({kind}) => !ASPECTS.has(kind))
        .sort((a, b) => orderOf(a) - orderOf(b))
        .flatMap((track) => [track, ...beside.get(track) ?? []]);
}

/**
 * The names of one tone that occur most get different shades of it.
 * @param {Timeline['names']} names
 * @param {Lane[]} lanes
 */
function chooseShades(names, lanes) {
    const uses = names.map((name) => ({name, count: 0}));
    /** @type {Map<string, number>} */
    const taken = new Map();
    lanes.forEach((lane) => lane.names.forEach((name) => uses[name].count++));
    for (const {name} of uses.filter(({count}) => count).sort((a, b) => b.count - a.count)) {
        name.shade = ['idle', 'locks'].includes(name.tone) ? Number(Boolean(name.lock))
            : taken.get(name.tone) ?? 0;
        taken.set(name.tone, name.shade + 1);
    }
}

/**
 * @param {Run} run
 * @param {PackedTimeline} packed
 * @param {Map<number, Group>} groups
 * @returns {EventName[]}
 */
function unpackNames(run, packed, groups) {
    const idle = new Set(packed.idle);
    return packed.names.map((text) => {
        const [category, detail, process, tid] = text.slice(0, text.indexOf(' ')).split('/');
        const name = {name: text.slice(text.indexOf(' ') + 1), shade: 0,
            tone: idle.has(text) ? 'idle' : toneOf(run, category),
            isPlumbing: run.apis.some((api) => api.name === category && api.isPlumbing)};
        if (category === 'held' || category === 'awaited')
            return {...name, tone: 'locks', [category === 'held' ? 'lock' : 'awaits']: detail};
        return category !== 'path' ? name : {...name, kind: detail,
            tone: PATH_TONES.get(detail) ?? toneOf(run, detail),
            tracks: groups.get(Number(process))?.tracks.filter((track) => tid === '0'
                ? track.kind === 'queue' : track.kind === 'thread' && track.tid === Number(tid)) ??
                []};
    });
}

/** @param {PackedLane | undefined} packed @param {Track} any @returns {Line | null} */
function unpackPath(packed, any) {
    /** @type {Track} */
    const track = {...any, kind: 'path', name: 'critical path', tid: null, isMinor: false};
    track.lanes = packed ? [unpackLane(packed, track, 0)] : [];
    return track.lanes[0]?.size
        ? {top: 0, height: LANE_HEIGHT, label: track.name, track, lane: track.lanes[0]} : null;
}

/**
 * @param {Run} run
 * @param {PackedTimeline} packed
 * @param {Map<number, string>} focus The processes that the summary is about, with their marks.
 * @returns {Timeline}
 */
export function unpackTimeline(run, packed, focus) {
    const withJob = hasJobs(packed.processes);
    /** @type {Map<number, Group>} */
    const groups = new Map(packed.processes.map((given) => [given.number, {
        process: {...given, title: withJob && given.job !== null
            ? `job ${given.job}, ${given.title}` : given.title},
        tracks: [], folded: false, startsFolded: false, mark: focus.get(given.number) ?? '', top: 0,
    }]));
    const tracks = packed.tracks.map((given) => {
        const group = /** @type {Group} */ (groups.get(given.process));
        /** @type {Track} */
        const track = {...given, owner: group.process, group, top: NaN, isMinor: false, lanes: []};
        track.lanes = given.lanes.map((lane, depth) => unpackLane(lane, track, depth));
        group.tracks.push(track);
        return track;
    });
    const names = unpackNames(run, packed, groups);
    const path = unpackPath(packed.path[0], tracks[0]);
    chooseShades(names, tracks.flatMap((track) => track.lanes));
    const hasLeaders =
        [...groups.values()].some(({process, mark}) => mark || process.rank !== null);
    for (const group of groups.values()) {
        const hasEvents = group.tracks.some(({kind, lanes}) => kind !== 'counter' && lanes.length);
        group.startsFolded = !focus.has(group.process.number) && (hasLeaders || !hasEvents);
        arrangeTracks(group, names);
    }
    return layOut({
        packed,
        names,
        path,
        groups: putInOrder([...groups.values()]),
        lanes: tracks.flatMap((track) => track.lanes),
        arrows: packed.arrows.map(([from, start, to, length, isMessage, bytes, tag]) => ({
            from: tracks[from], start, to: tracks[to], end: start + length,
            isMessage: isMessage === 1, bytes, tag})),
        showsMinor: false,
        lines: [],
        height: 0,
    });
}

/** @param {Track} track */
export function trackName({name, tid}) {
    return tid === null ? name : `${name} ${tid}`;
}

/**
 * Again whenever a process is folded or unfolded.
 * @param {Timeline} timeline
 */
export function layOut(timeline) {
    const add = (/** @type {Omit<Line, 'top'>} */ line) => {
        timeline.lines.push({...line, top: timeline.height});
        timeline.height += line.height;
    };
    timeline.lines = [];
    timeline.height = RULER_HEIGHT;
    timeline.groups.forEach((group, index) => {
        const {host, title} = group.process;
        if (timeline.groups[index - 1]?.process.host !== host)
            add({height: HEADING_HEIGHT, label: `host ${host}`});
        group.top = timeline.height;
        add({height: HEADING_HEIGHT, label: title + (group.mark && ` (${group.mark})`), group});
        for (const [i, track] of group.tracks.entries()) {
            const height = track.kind === 'counter' ? COUNTER_HEIGHT : LANE_HEIGHT;
            const isHidden = group.folded || (track.isMinor && !timeline.showsMinor);
            track.top = isHidden ? NaN : timeline.height;
            if (isHidden)
                continue;
            for (let depth = 0; depth < Math.max(1, track.lanes.length); depth++) {
                const label = depth ? '' : ASPECTS.get(track.kind) ?? trackName(track);
                add({height, label, track, lane: track.lanes[depth]});
            }
            timeline.height += group.tracks[i + 1]?.thread ? 0 : TRACK_GAP;
        }
    });
    timeline.height += timeline.path?.height ?? 0;
    return timeline;
}

/**
 * The first index at which `reached` holds, or `size`.
 * @param {number} size
 * @param {(index: number) => boolean} reached
 */
export function firstWhere(size, reached) {
    let [low, high] = [0, size];
    while (low < high) {
        const middle = (low + high) >> 1;
        if (reached(middle))
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/**
 * The first piece that has not ended before this time.
 * @param {Lane} lane
 * @param {number} time
 */
export function firstAfter(lane, time) {
    return firstWhere(lane.size, (i) => lane.ends[i] >= time);
}

/**
 * The piece nearest to a time, or -1 if none is within `reach`.
 * @param {Lane} lane
 * @param {number} time
 * @param {number} reach
 */
export function pieceNear(lane, time, reach) {
    const next = firstAfter(lane, time);
    const ahead = next < lane.size ? Math.max(0, lane.starts[next] - time) : Infinity;
    const behind = next > 0 ? time - lane.ends[next - 1] : Infinity;
    if (lane.size === 0 || Math.min(ahead, behind) > reach)
        return -1;
    return ahead <= behind ? next : next - 1;
}

/**
 * The deepest lane that has an event at this time.
 * @param {Track} track
 * @param {number} time
 */
export function depthAt(track, time) {
    let depth = track.lanes.length - 1;
    while (depth > 0 && pieceNear(track.lanes[depth], time, 0) < 0)
        depth--;
    return Math.max(0, depth);
}

/**
 * The arrows that start or end at an event.
 * @param {Timeline} timeline
 * @param {Spot | null} spot
 */
export function arrowsOf(timeline, spot) {
    const lane = spot?.line.lane;
    if (!spot || !lane || spot.index < 0 || lane.counts[spot.index] > 1)
        return [];
    const [start, end] = [lane.starts[spot.index], lane.ends[spot.index]];
    const touches = (/** @type {Track} */ track, /** @type {number} */ time) =>
        track === lane.track && time >= start && time <= end && depthAt(track, time) === lane.depth;
    return timeline.arrows.filter((arrow) => touches(arrow.from, arrow.start) ||
        (touches(arrow.to, arrow.end) && (arrow.isMessage || arrow.end === start)));
}
