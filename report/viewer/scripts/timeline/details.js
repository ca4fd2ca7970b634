// What is known of the thing that is pointed at, and what the picture leaves out, in words.

import {h} from 'scripts/dom.js';
import {leadsOf} from 'scripts/timeline/leads.js';
import {trackName} from 'scripts/timeline/model.js';
import {factList} from 'scripts/tooltip.js';
import {bytes, counted, duration, number, percent, reading, seconds} from 'scripts/units.js';

const MAX_LEADS = 9; // each has a key
const MAX_LEADS_IN_TOOLTIP = 4;
const SITES = new Map([['samples', 'mostly at'], ['holds', 'taken at'],
    ['releases', 'released at']]);

/** @param {number} time */
function moment(time) {
    return `${seconds(time, 1)} s`;
}

/**
 * @param {Lead[]} leads
 * @param {(lead: Lead) => void} [follow]
 * @returns {Fact[]}
 */
function leadFacts(leads, follow) {
    const most = follow ? MAX_LEADS : MAX_LEADS_IN_TOOLTIP;
    /** @type {Fact[]} */
    const facts = leads.slice(0, most).map((lead, i) => [lead.label, !follow ? lead.text
        : h('button', {class: 'lead-to', 'data-key': i ? i + 1 : 'G', click: () => follow(lead)},
            lead.text)]);
    return [...facts, ['and', leads.length > most && `${leads.length - most} more`]];
}

/** @param {Track} track @param {[string, Cell]} detail @returns {Fact} */
function detailFact(track, [name, value]) {
    if (name === 'site')
        return [SITES.get(track.kind) ?? name, value];
    if (name === 'period_ns')
        return ['each stands for', `the ${duration(Number(value))} before it`];
    if (name === 'takes')
        return [name, null];
    if (name.endsWith('_ns'))
        return [name.slice(0, -'_ns'.length), duration(Number(value))];
    return [name.replace('_', ' '), name === 'bytes' ? bytes(Number(value)) : value];
}

/** @param {Timeline} timeline @param {Lane} lane @param {number} i @param {Fact[]} leads */
function describePiece(timeline, lane, i, leads) {
    const [count, length] = [lane.counts[i], lane.ends[i] - lane.starts[i]];
    /** @type {Fact[]} */
    const position = [['start', moment(lane.starts[i])],
        ['on', lane.track.kind !== 'path' &&
            `${lane.track.owner.title}, ${trackName(lane.track)}`]];
    if (lane.track.kind === 'counter') {
        const [value, low, high] = [lane.values, lane.lows, lane.highs].map(
            (values) => reading(lane.track.name, values[i]));
        return factList(lane.track.name, [['value', value],
            ['over', length > 0 && duration(length)], ...position,
            ['last of', count > 1 && `${counted(count, 'merged value')}, from ${low} to ${high}`]]);
    }
    const {name, kind, lock} = timeline.names[lane.names[i]];
    if (count > 1) {
        return factList(`${counted(count, 'event')} merged`, [
            ['time inside', `${duration(lane.busy[i])}, ${percent(lane.busy[i], length)} of ` +
                duration(length)],
            ['longest', `${name}, ${duration(lane.longest[i])}`], ...position, ...leads]);
    }
    return factList(name, [[lane.track.kind === 'releases' ? 'kept others waiting for'
        : lock ? 'held for' : 'duration', duration(length)],
        ['on the path as', kind?.replace('_', ' ')], ...position,
        ...Object.entries(timeline.packed.details[lane.details[i]]).map(
            (detail) => detailFact(lane.track, detail)), ...leads]);
}

/** @param {Timeline} timeline @param {Spot} spot @param {(lead: Lead) => void} [follow] */
export function describe(timeline, spot, follow) {
    const {line: {label, group, track, lane}, index} = spot;
    if (lane && index >= 0)
        return describePiece(timeline, lane, index, leadFacts(leadsOf(timeline, spot), follow));
    const process = track?.kind === 'path' ? undefined : group?.process ?? track?.owner;
    const life = track ? track.kind === 'thread' && track : process;
    return factList(track ? trackName(track) : label, [
        ['process', track && process?.title], ['pid', process?.pid], ['host', process?.host],
        ['start', life && moment(life.start)], ['life', life && duration(life.end - life.start)]]);
}

/**
 * @param {Run} run
 * @param {Scene} scene
 * @param {{merged: number, resolution: number, crossing: number, drawn: number,
 *     zoomHelps: boolean}} painted
 */
export function omissions(run, {from, until, timeline}, painted) {
    const {merged, resolution, crossing, drawn, zoomHelps} = painted;
    const {tracksLeftOut, eventsLeftOut, arrowsInAll, arrows} = timeline.packed;
    const step = 10 ** Math.max(0, Math.floor(Math.log10((until - from) / 100)));
    const range = [Math.floor(from / step), Math.ceil(until / step)].map((steps) =>
        seconds(steps * step, step));
    const lacks = [
        merged > 0 && `${number(merged)} events here are merged into underlined blocks; those of ` +
            `${duration(resolution)} or more are exact.`,
        arrows.length < arrowsInAll &&
            `The page has ${number(arrows.length)} of ${counted(arrowsInAll, 'arrow')}.`,
        eventsLeftOut > 0 && `${counted(eventsLeftOut, 'event')} found no room.`,
        tracksLeftOut > 0 && `${counted(tracksLeftOut, 'track')} found no room.`,
    ].filter(Boolean);
    return [
        lacks.length > 0 && [`${lacks.join(' ')} To get more, zoom in and run: `,
            h('code', {}, `calltap view ${run.arguments} --time-filter ${range.join(':')} ` +
                '-o detail.html'), ' '],
        drawn < crossing && `${number(drawn)} of the ${number(crossing)} arrows here are drawn: ` +
            (zoomHelps ? 'zoom in for the rest.' : 'the rest start and end off the screen.'),
    ];
}
