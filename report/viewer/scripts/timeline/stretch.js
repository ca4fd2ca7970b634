// What a marked stretch of time went on.

import {bar, barTable, named} from 'scripts/bars.js';
import {h} from 'scripts/dom.js';
import {firstAfter} from 'scripts/timeline/model.js';
import {duration, number, seconds} from 'scripts/units.js';

const ROWS = 4;
const MERGED = '(short events, merged)';

/** @type {[Track['kind'], string][]} */
const KINDS = [['thread', 'calls'], ['queue', 'kernels and transfers'], ['samples', 'functions'],
    ['path', 'critical path']];

/**
 * By name, the longest first and the idle last. What reaches over an edge counts up to there.
 * @param {Timeline} timeline
 * @param {Lane[]} lanes
 * @param {[number, number]} stretch
 */
function sums({names}, lanes, [from, until]) {
    /** @type {Map<string, Row>} */
    const rows = new Map();
    for (const lane of lanes) {
        for (let i = firstAfter(lane, from); i < lane.size && lane.starts[i] < until; i++) {
            const length = lane.ends[i] - lane.starts[i];
            const inside = Math.min(until, lane.ends[i]) - Math.max(from, lane.starts[i]);
            const {name, tone} =
                lane.counts[i] > 1 ? {name: MERGED, tone: 'idle'} : names[lane.names[i]];
            const row = rows.get(name) ?? {name, tone, time: 0, count: 0,
                isIdle: lane.track.kind === 'thread' && tone === 'idle' && name !== MERGED};
            if (inside <= 0 && length > 0)
                continue;
            row.time += length && inside * lane.busy[i] / length;
            row.count += lane.counts[i];
            rows.set(name, row);
        }
    }
    return [...rows.values()].sort((a, b) => a.isIdle - b.isIdle || b.time - a.time);
}

/**
 * Over the processes that are not folded.
 * @param {Timeline} timeline
 * @param {[number, number]} stretch
 * @param {() => void} zoom
 */
export function describeStretch(timeline, stretch, zoom) {
    const [from, until] = stretch.map((time) => seconds(time, (stretch[1] - stretch[0]) / 1000));
    const open = timeline.groups.flatMap(({folded, tracks}) => folded ? [] : tracks)
        .flatMap(({lanes}) => lanes).concat(timeline.path?.lane ?? []);
    return [
        h('p', {},
            h('strong', {}, `${duration(stretch[1] - stretch[0])}, from ${from} to ${until} s`),
            h('span', {class: 'quiet'}, ', summed over the processes that are not folded. '),
            h('button', {class: 'lead-to', click: zoom}, 'Zoom to it')),
        h('div', {class: 'breakdown'}, KINDS.map(([kind, title]) => {
            const rows = sums(timeline, open.filter(({track}) => track.kind === kind), stretch);
            /** @type {Parameters<typeof barTable>[1]} */
            const columns = [
                [title, 'label', (row) => named(row.name)],
                ['', 'chart', (row) => bar(row.time, rows[0].time, row.tone)],
                ['time', 'figure', (row) => duration(row.time)],
                ['count', 'figure', (row) => number(row.count)],
            ];
            return rows.length > 0 && h('div', {},
                barTable(rows, columns.slice(0, ['thread', 'queue'].includes(kind) ? 4 : 3), ROWS));
        })),
    ];
}
