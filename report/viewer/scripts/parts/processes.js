// The process tree, with each one's life.

import {barTable, named, partNotice} from 'scripts/bars.js';
import {card, h, link, tableLink} from 'scripts/dom.js';
import {rowsOf} from 'scripts/datasets.js';
import {focusOf, hasJobs, rankName} from 'scripts/names.js';
import {groupBy, largest} from 'scripts/sums.js';
import {duration} from 'scripts/units.js';

const MAX_INDENT = 16;

/**
 * The rows come by their start, so a parent is the last row before that has its pid. A program that
 * replaced another by exec goes under it. Those that are marked, and their parents, come first.
 * @param {Row[]} rows
 * @param {Map<number, string>} marks
 */
function asTree(rows, marks) {
    /** @type {Map<string, Row>} */
    const latest = new Map();
    for (const row of rows) {
        const earlier = latest.get(`${row.host} ${row.pid}`);
        row.replaces = earlier?.status === 'exec';
        row.parent = (row.replaces ? earlier : latest.get(`${row.host} ${row.ppid}`)) ?? null;
        row.depth = row.parent ? row.parent.depth + 1 : 0;
        row.mark = marks.get(row.process);
        for (let above = row.mark && row; above && !above.leads; above = above.parent)
            above.leads = true;
        latest.set(`${row.host} ${row.pid}`, row);
    }
    rows.sort((a, b) => Number(!a.leads) - Number(!b.leads));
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

/** @param {Run} run @param {Row} row @param {boolean} withJob */
function label(run, row, withJob) {
    const name = `${row.rank === null ? '' : `${rankName(row, withJob)}: `}${row.program ?? '?'}`;
    return h('div', {class: row.parent ? 'branch' : null, 'data-depth': row.depth,
        style: `margin-left: ${Math.min(row.depth, MAX_INDENT)}rem`},
    named([row.replaces && h('span', {class: 'quiet'}, 'exec '),
        link(name, 'timeline', {run: run.index, process: row.process}),
        row.mark && h('span', {class: 'badge mark'}, row.mark)], row.note ?? row.command));
}

/** @param {Run} run @param {Row} row @param {number} scale */
function life(run, {start_ns: start, end_ns: end, rank, mark}, scale) {
    const share = (/** @type {number} */ time) => `${100 * Math.max(0, time) / scale}%`;
    return start !== null && h('div', {class: 'bar'}, h('span', {
        class: `tone ${end === null ? 'idle' : rank !== null ? 'mpi' : mark ? 'opencl' : 'own'}`,
        style: `margin-left: ${share(start)}; width: ${share((end ?? run.wall) - start)}`}));
}

/** @type {Part} */
export const processes = {
    id: 'processes',
    title: 'Processes',
    datasets: ['table/processes'],
    async show({run, runs}) {
        const rows = asTree(await rowsOf(run, 'table/processes'), await focusOf(run));
        const [scale, withJob] = [largest(runs, (other) => other.wall), hasJobs(rows)];
        return card('Process tree', tableLink('processes'), barTable(rows, [
            ['program', 'label', (row) => label(run, row, withJob)],
            ['host', 'text', (row) => row.host],
            ['pid', 'figure', (row) => String(row.pid)],
            [`0 to ${duration(scale)}`, 'chart', (row) => life(run, row, scale)],
            ['time', 'figure', (row) => row.end_ns !== null && duration(row.end_ns - row.start_ns)],
            ['status', 'figure', (row) => h('span',
                {class: /^(exit 0|exec)$/.test(row.status) ? null : 'badge alarming'}, row.status)],
        ], 200), partNotice(run, 'table/processes'));
    },
};
