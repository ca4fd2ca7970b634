// The process tree, with each one's life.

import {barTable, named, partNotice} from 'scripts/bars.js';
import {card, h, link, tableLink} from 'scripts/dom.js';
import {rowsOf} from 'scripts/datasets.js';
import {groupBy} from 'scripts/sums.js';
import {duration} from 'scripts/units.js';

const MAX_INDENT = 16;

/**
 * The rows come by their start, so a parent is the last row before that has its pid. A program that
 * replaced another by exec goes under it.
 * @param {Row[]} rows
 */
function asTree(rows) {
    /** @type {Map<string, Row>} */
    const latest = new Map();
    for (const row of rows) {
        const earlier = latest.get(`${row.host} ${row.pid}`);
        row.replaces = earlier?.status === 'exec';
        row.parent = (row.replaces ? earlier : latest.get(`${row.host} ${row.ppid}`)) ?? null;
        row.depth = row.parent ? row.parent.depth + 1 : 0;
        latest.set(`${row.host} ${row.pid}`, row);
    }
    const children = groupBy(rows, (row) => row.parent);
    const waiting = children.get(null)?.reverse() ?? [];
    const ordered = [];
    for (let row; (row = waiting.pop());) {
        ordered.push(row);
        for (const child of children.get(row)?.reverse() ?? [])
            waiting.push(child);
    }
    return ordered;
}

/** @param {Run} run @param {Row} row */
function label(run, row) {
    const name = `${row.rank === null ? '' : `rank ${row.rank}: `}${row.program ?? '?'}`;
    return h('div', {class: row.parent ? 'branch' : null, 'data-depth': row.depth,
        style: `margin-left: ${Math.min(row.depth, MAX_INDENT)}rem`},
    named([row.replaces && h('span', {class: 'quiet'}, 'exec '),
        link(name, 'timeline', {run: run.index, process: row.process})], row.note ?? row.command));
}

/** @param {Run} run @param {Row} row */
function life(run, {start_ns: start, end_ns: end, rank}) {
    const share = (/** @type {number} */ time) => `${100 * Math.max(0, time) / run.wall}%`;
    return start !== null && h('div', {class: 'bar'}, h('span', {
        class: `tone ${end === null ? 'idle' : rank === null ? 'own' : 'mpi'}`,
        style: `margin-left: ${share(start)}; width: ${share((end ?? run.wall) - start)}`}));
}

/** @type {Part} */
export const processes = {
    id: 'processes',
    title: 'Processes',
    datasets: ['table/processes'],
    async show({run}) {
        const rows = asTree(await rowsOf(run, 'table/processes'));
        return card('Process tree', tableLink('processes'), barTable(rows, [
            ['program', 'label', (row) => label(run, row)],
            ['host', 'text', (row) => row.host],
            ['pid', 'figure', (row) => String(row.pid)],
            [`0 to ${duration(run.wall)}`, 'chart', (row) => life(run, row)],
            ['time', 'figure', (row) => row.end_ns !== null && duration(row.end_ns - row.start_ns)],
            ['status', 'figure', (row) => h('span',
                {class: /^(exit 0|exec)$/.test(row.status) ? null : 'badge alarming'}, row.status)],
        ], 200), partNotice(run, 'table/processes'));
    },
};
