// What changed from each run to the next, as `calltap diff` judges it, the largest change first.

import {barTable, named, partNotice} from 'scripts/bars.js';
import {card, h, link} from 'scripts/dom.js';
import {rowsOf} from 'scripts/datasets.js';
import {exactly, pathLink} from 'scripts/links.js';
import {sourceOf} from 'scripts/source.js';
import {largest} from 'scripts/sums.js';
import {change, duration, percent} from 'scripts/units.js';

const ROWS = 20;
const LEAST_SHARE = 0.01; // of the earlier run
const CAUSE_SHARE = 0.1; // of the change in the wall time
const VERDICTS = new Map([['noise', 'may be noise'], ['moved', 'only moved']]);
const PARTS = new Map([['waits', 'balance'], ['efficiency', 'efficiency'], ['locks', 'locks']]);

/** @param {Run} base @param {Run} run @param {Row} row */
function nameLink(base, run, {table, name, verdict}) {
    const part = PARTS.get(table);
    if (table === 'run')
        return name;
    if (table === 'path')
        return pathLink(name, verdict === 'removed' ? base : run, null, name);
    if (table === 'functions')
        return link(name, 'flame', {find: name, [`${run.index}.difference`]: 1});
    return link(name, part ?? 'timeline', {find: part ? null : exactly(name)});
}

/** @param {Row} row @param {number} scale */
function changeBar({change_ns: time, verdict}, scale) {
    const width = 50 * Math.abs(time) / scale;
    const tone = ['noise', 'idle', 'moved', 'same'].includes(verdict) ? 'idle'
        : time > 0 ? 'slower' : 'faster';
    return h('div', {class: 'bar centred'}, h('span', {class: `tone ${tone}`,
        style: `margin-left: ${time > 0 ? 50 : 50 - width}%; width: ${width}%`}));
}

/** @param {Run} base @param {Run} run @param {Row[]} rows */
function verdictOf(base, run, rows) {
    const time = run.wall - base.wall;
    const {verdict} = rows.find((row) => row.table === 'run') ?? {verdict: 'same'};
    const cause = rows.find((row) => row.table === 'path' && row.change_ns / time >= CAUSE_SHARE);
    if (verdict === 'same')
        return h('p', {class: 'lead'}, h('b', {}, `Both took about ${duration(run.wall)}.`));
    return [h('p', {class: 'lead'},
        h('b', {}, `${duration(Math.abs(time))} ${time > 0 ? 'slower' : 'faster'} ` +
            `(${percent(Math.abs(time), base.wall)})`,
        verdict === 'noise' ? ', which may be noise. ' : '. '),
        cause && [`On the critical path, ${change(cause.change_ns)} is `,
            nameLink(base, run, cause), / \([^()]*\)$/.exec(cause.site)?.[0],
            cause.rank !== null && `, on rank ${cause.rank}`, '.']),
    sourceOf(run, cause?.site)];
}

/** @param {Run} base @param {Run} run */
async function changesCard(base, run) {
    const title = `From ${base.name} to ${run.name}`;
    const all = await rowsOf(run, 'changes');
    const rows = all.filter((row) =>
        row.verdict !== 'same' && Math.abs(row.change_ns) >= LEAST_SHARE * base.wall);
    const scale = largest(rows, (row) => Math.abs(row.change_ns)) || 1;
    const cost = (/** @type {Row} */ row, /** @type {string} */ side) =>
        percent(row[`${side}_percent`], 100) || duration(row[`${side}_ns`]);
    if (all.length === 0)
        return card(title, null, h('p', {class: 'empty'}, 'These runs have nothing in common.'));
    return card(title, run.contents.flame && base.contents.flame &&
        link('As a flame graph', 'flame', {[`${run.index}.difference`]: 1}),
    verdictOf(base, run, all), rows.length > 0 && barTable(rows, [
        ['name', 'label', (row) => named(nameLink(base, run, row), row.site)],
        ['table', 'text', (row) => row.table],
        ['before', 'figure', (row) => cost(row, 'base')],
        ['after', 'figure', (row) => cost(row, 'new')],
        ['', 'chart', (row) => changeBar(row, scale)],
        ['change', 'figure', (row) => change(row.change_ns)],
        ['verdict', 'text', (row) => VERDICTS.get(row.verdict) ?? row.verdict],
    ], ROWS), partNotice(run, 'changes'));
}

/** @type {Part} */
export const changes = {
    id: 'changes',
    title: 'Changes',
    datasets: ['changes'],
    spansRuns: true,
    show: ({runs}) => Promise.all(runs.slice(1).map((run, i) => changesCard(runs[i], run))),
};
