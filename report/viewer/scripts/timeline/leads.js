// Where an event leads: to the other ends of its arrows, to the holders of the lock that it waits
// for, or from the critical path to its thread.

import {arrowsOf, depthAt, firstAfter, pieceNear, trackName} from 'scripts/timeline/model.js';
import {trackOnPath} from 'scripts/timeline/path.js';
import {bytes, duration} from 'scripts/units.js';

// Events may touch, so a time at the edge of one is moved inside it.
const INSIDE = 0.25;

/** @param {Arrow} arrow @param {boolean} forwards @returns {Lead} */
export function arrowLead(arrow, forwards) {
    const track = forwards ? arrow.to : arrow.from;
    const time = !forwards ? arrow.start + INSIDE : arrow.end + (arrow.isMessage ? -1 : 1) * INSIDE;
    const place = {track, time, lane: track.lanes[depthAt(track, time)]};
    const delay = duration(arrow.end - arrow.start);
    if (!arrow.isMessage) {
        return forwards ? {...place, label: 'starts', text: `${delay} later on ${track.name}`}
            : {...place, label: 'queued', text: delay};
    }
    const about = [`rank ${track.owner.rank}`, bytes(arrow.bytes),
        arrow.tag !== null && `tag ${arrow.tag}`, `${delay} on its way`];
    return {...place, label: forwards ? 'message to' : 'message from',
        text: about.filter(Boolean).join(', ')};
}

/**
 * The lock that an event waits for, if any. Python's and Java's are waited for inside other calls.
 * @param {Timeline} timeline
 * @param {Lane} lane
 * @param {number} i
 */
function awaitedLock({names, packed: {details}}, lane, i) {
    const waits = lane.track.group.tracks.find(
        ({kind, thread}) => kind === 'waits' && thread === lane.track)?.lanes[0];
    const inside = waits && pieceNear(waits, (lane.starts[i] + lane.ends[i]) / 2, 0);
    return details[lane.details[i]]?.takes ?? names[lane.names[i]]?.awaits ??
        (waits && names[waits.names[inside ?? -1]]?.awaits);
}

/**
 * Each thread and site once, by how long it held the lock meanwhile. Of a block, only the longest
 * hold is known.
 * @param {Timeline} timeline
 * @param {Lane} waiter
 * @param {number} index
 * @returns {Lead[]}
 */
function holderLeads(timeline, waiter, index) {
    const {lanes, names, packed: {details}} = timeline;
    const lock = awaitedLock(timeline, waiter, index);
    const [start, end] = [waiter.starts[index], waiter.ends[index]];
    /** @type {Map<string, {held: number, most: number, lane: Lane, time: number}>} */
    const holders = new Map();
    for (const lane of !lock ? [] : lanes.filter(({track}) => track.tid !== waiter.track.tid &&
            (track.kind === 'holds' || track.kind === 'releases'))) {
        for (let i = firstAfter(lane, start); i < lane.size && lane.starts[i] < end; i++) {
            const [from, until] = [Math.max(start, lane.starts[i]), Math.min(end, lane.ends[i])];
            const site = details[lane.details[i]]?.site;
            const who = `${trackName(lane.track.thread ?? lane.track)}` +
                (lane.counts[i] > 1 ? ', among merged holds' : site ? ` at ${site}` : '');
            const held = (until - from) * lane.busy[i] / (lane.ends[i] - lane.starts[i]);
            const known = holders.get(who) ?? {held: 0, most: 0, lane, time: 0};
            if (names[lane.names[i]].lock !== lock || !(held > 0))
                continue;
            holders.set(who, {...known, held: known.held + held,
                ...held > known.most && {most: held, lane, time: (from + until) / 2}});
        }
    }
    return [...holders].sort(([, a], [, b]) => b.held - a.held).map(([who, {held, lane, time}]) =>
        ({label: 'held by', text: `${who}, for ${duration(held)}`, track: lane.track, lane, time}));
}

/** @param {Timeline} timeline @param {Lane} path @param {number} i @returns {Lead[]} */
function pathLeads(timeline, path, i) {
    const track = trackOnPath(timeline, path, i);
    const time = (path.starts[i] + path.ends[i]) / 2;
    return !track ? [] : [{label: 'on', text: `${track.owner.title}, ${trackName(track)}`, track,
        time, lane: track.lanes[depthAt(track, time)], mayMiss: true}];
}

/** @param {Timeline} timeline @param {Spot | null} spot @returns {Lead[]} */
export function leadsOf(timeline, spot) {
    const lane = spot?.line.lane;
    if (!spot || !lane || spot.index < 0)
        return [];
    if (lane.track.kind === 'path')
        return pathLeads(timeline, lane, spot.index);
    return [...arrowsOf(timeline, spot).map((arrow) => arrowLead(arrow, arrow.from === lane.track)),
        ...holderLeads(timeline, lane, spot.index)];
}
