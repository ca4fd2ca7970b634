// What is known of the thing that is pointed at, and what the picture leaves out, in words.

import {h} from 'scripts/dom.js';
import {arrowsOf, trackName} from 'scripts/timeline/model.js';
import {factList} from 'scripts/tooltip.js';
import {bytes, counted, duration, number, percent, reading, seconds} from 'scripts/units.js';

const MAX_ARROWS = 4;

/** @param {number} time */
function moment(time) {
    return `${seconds(time, 1)} s`;
}

/** @param {Timeline} timeline @param {Spot} spot @returns {Fact[]} */
function arrowFacts(timeline, spot) {
    const arrows = arrowsOf(timeline, spot);
    /** @type {Fact[]} */
    const facts = arrows.slice(0, MAX_ARROWS).map((arrow) => {
        const leaves = arrow.from === spot.line.track;
        const delay = duration(arrow.end - arrow.start);
        if (!arrow.isMessage)
            return leaves ? ['starts', `${delay} later on ${arrow.to.name}`] : ['queued', delay];
        const about = [`rank ${(leaves ? arrow.to : arrow.from).owner.rank}`, bytes(arrow.bytes),
            arrow.tag !== null && `tag ${arrow.tag}`, `${delay} on its way`];
        return [leaves ? 'message to' : 'message from', about.filter(Boolean).join(', ')];
    });
    return [...facts, ['and', arrows.length > MAX_ARROWS && `${arrows.length - MAX_ARROWS} more`]];
}

/** @param {[string, Cell]} detail @returns {Fact} */
function detailFact([name, value]) {
    if (name.endsWith('_ns'))
        return [name.slice(0, -'_ns'.length), duration(Number(value))];
    return [name.replace('_', ' '), name === 'bytes' ? bytes(Number(value)) : value];
}

/** @param {Timeline} timeline @param {Spot} spot @param {Lane} lane */
function describePiece(timeline, spot, lane) {
    const i = spot.index;
    const [count, length] = [lane.counts[i], lane.ends[i] - lane.starts[i]];
    /** @type {Fact[]} */
    const position = [['start', moment(lane.starts[i])],
        ['on', `${lane.track.owner.title}, ${trackName(lane.track)}`]];
    if (lane.track.kind === 'counter') {
        const [value, low, high] = [lane.values, lane.lows, lane.highs].map(
            (values) => reading(lane.track.name, values[i]));
        return factList(lane.track.name, [['value', value],
            ['over', length > 0 && duration(length)], ...position,
            ['last of', count > 1 && `${counted(count, 'merged value')}, from ${low} to ${high}`]]);
    }
    const {name} = timeline.names[lane.names[i]];
    if (count > 1) {
        return factList(`${counted(count, 'event')} merged`, [
            ['time inside', `${duration(lane.busy[i])}, ${percent(lane.busy[i], length)} of ` +
                duration(length)],
            ['longest', `${name}, ${duration(lane.longest[i])}`], ...position]);
    }
    return factList(name, [['duration', duration(length)], ...position,
        ...Object.entries(timeline.packed.details[lane.details[i]]).map(detailFact),
        ...arrowFacts(timeline, spot)]);
}

/** @param {Timeline} timeline @param {Spot} spot */
export function describe(timeline, spot) {
    const {label, group, track, lane} = spot.line;
    if (lane && spot.index >= 0)
        return describePiece(timeline, spot, lane);
    const process = group?.process ?? track?.owner;
    const life = track ? track.kind === 'thread' && track : process;
    return factList(track ? trackName(track) : label, [
        ['process', track && process?.title], ['pid', process?.pid], ['host', process?.host],
        ['start', life && moment(life.start)], ['life', life && duration(life.end - life.start)]]);
}

/**
 * @param {Run} run
 * @param {Scene} scene
 * @param {{merged: number, resolution: number, crossing: number, drawn: number}} painted
 */
export function omissions(run, {from, until, timeline}, {merged, resolution, crossing, drawn}) {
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
            'zoom in for the rest.',
    ];
}
