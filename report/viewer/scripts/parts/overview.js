// The answer: what ran, what to fix, and where the time went.

import {bar, barTable, named} from 'scripts/bars.js';
import {card, h, link, tableLink} from 'scripts/dom.js';
import {rowsOf, rowsOfAll} from 'scripts/datasets.js';
import {exactly, pathLink} from 'scripts/links.js';
import {efficiencyCards, regionsCard} from 'scripts/parts/efficiency.js';
import {findingsCard} from 'scripts/parts/findings.js';
import {devicesCard, transfersCard} from 'scripts/parts/kernels.js';
import {timeCard} from 'scripts/parts/time.js';
import {sourceOf} from 'scripts/source.js';
import {largest} from 'scripts/sums.js';
import {toneOf} from 'scripts/theme.js';
import {bytes, counted, duration, number, percent} from 'scripts/units.js';

const ROWS = 6;
const NOTES = 8;
const NOTE_KINDS = new Map([['lost', 'Lost'], ['damage', 'Damaged'], ['partial', 'Partial'],
    ['unseen', 'Unseen'], ['unmeasured', 'Not measured']]);

/** @param {Run} run */
function heading(run) {
    const began = run.began > 0 && new Date(run.began).toISOString().slice(0, 19).replace('T', ' ');
    const selected = Math.max(0, Math.min(run.wall, run.until ?? Infinity) - (run.from ?? 0));
    return h('section', {class: 'heading'},
        h('h1', {title: run.command}, run.command ?? run.name),
        h('p', {},
            h('b', {class: 'wall'}, selected < run.wall && `${duration(selected)} of `,
                duration(run.wall)),
            h('span', {class: run.status === 'exit 0' ? 'badge' : 'badge alarming'}, run.status),
            h('span', {}, run.summary.split('\n')[1]),
            began && h('span', {class: 'quiet'}, `${began} UTC`)),
        !run.hasEvents && h('p', {class: 'notice'},
            'The raw files of this run were deleted, so it has no timeline and no events.'),
        run.selection && h('p', {class: 'notice'}, 'Only ', h('code', {}, run.selection)));
}

/** @param {Row[]} notes @param {string} kind */
function noteList(notes, kind) {
    return notes.length > 0 && h('ul', {class: kind},
        notes.slice(0, NOTES).map((note) =>
            h('li', {}, h('b', {}, `${NOTE_KINDS.get(note.kind) ?? 'Note'}: `), note.text)),
        notes.length > NOTES && h('li', {}, `and ${number(notes.length - NOTES)} more`));
}

/**
 * The largest few rows of a dataset.
 * @param {Showing} showing
 * @param {string} name
 * @param {{title: string, aside: Child, label: string, count: string, time: string,
 *     tone: (row: Row) => string}} kind
 */
async function costCard({run, runs}, name, {title, aside, label, count, time, tone}) {
    const rows = await rowsOf(run, name);
    const scale = largest(await rowsOfAll(runs, name), (row) => row[time]);
    return rows.length > 0 && card(title, aside, barTable(rows, [
        [label, 'label', (row) => named(link(row[label] ?? '?', 'timeline',
            {find: exactly(row[label]), process: name === 'calls' ? 'main' : null}))],
        ['', 'chart', (row) => bar(row[time], scale, tone(row))],
        ['total', 'figure', (row) => duration(row[time])],
        [count, 'figure', (row) => number(row.count)],
    ], ROWS));
}

/** @param {Showing} showing */
async function pathCard({run, runs}) {
    const rows = await rowsOf(run, 'path');
    const scale = largest(await rowsOfAll(runs, 'path'), (row) => row.path_ns);
    const step = (/** @type {string} */ text) =>
        run.contents.timeline ? pathLink(text, run, null, text) : text;
    return rows.length > 0 && card('Critical path', [
        run.contents.timeline && link('On the timeline', 'timeline'), tableLink('path'),
    ], barTable(rows, [
        ['', 'label', (row) => [named(step(row.text), row.owners), sourceOf(run, row.text)]],
        ['', 'chart', (row) => bar(row.path_ns, scale, 'own')],
        ['of the run', 'figure', (row) => percent(row.path_ns, row.wall_ns)],
        ['2x faster saves', 'figure', (row) => duration(row.saving_ns)],
    ], ROWS), rows[0].is_doubtful === 1 &&
        h('p', {class: 'quiet'}, 'Threads waited long for a CPU, so all savings are doubtful.'));
}

/** @param {Run} run */
async function functionsCard(run) {
    const rows = await rowsOf(run, 'functions');
    return rows.length > 0 && card('Hottest functions',
        [link('Flame graph', 'flame'), tableLink('functions')], barTable(rows, [
            ['function', 'label', (row) =>
                named(link(row.function, 'flame', {find: row.function}), row.module)],
            ['', 'chart', (row) => bar(row.samples, rows[0].samples, 'own')],
            ['share', 'figure', (row) => percent(row.samples, row.all_samples)],
            [rows[0].event, 'figure', (row) => counted(row.samples, 'sample')],
        ], ROWS));
}

/**
 * Of a script or a build. In an MPI job, the other programs only launch it. Its CPU times are of
 * whole lives, and so say nothing of a selected time.
 * @param {Showing} showing
 */
async function programsCard({run, runs}) {
    const isWhole = run.from === null && run.until === null;
    const rows = run.contents.balance || !isWhole ? [] : await rowsOf(run, 'programs');
    const scale = largest(await rowsOfAll(runs, 'programs'), (row) => row.cpu_ns);
    return rows.length > 1 && card('Programs', link('Process tree', 'processes'), barTable(rows, [
        ['program', 'label', (row) => named(row.program ?? '?')],
        ['', 'chart', (row) => bar(row.cpu_ns, scale, 'own')],
        ['CPU time', 'figure', (row) => duration(row.cpu_ns)],
        ['processes', 'figure', (row) => number(row.count)],
    ], ROWS));
}

/** @param {Showing} showing */
async function filesCard({run, runs}) {
    const rows = await rowsOf(run, 'files');
    const scale = largest(await rowsOfAll(runs, 'files'), (row) => row.total_ns);
    return rows.length > 0 && card('Files', tableLink('io'), barTable(rows, [
        ['path', 'label', (row) => named(row.path)],
        ['', 'chart', (row) => bar(row.total_ns, scale, 'os')],
        ['total', 'figure', (row) => duration(row.total_ns)],
        ['read', 'figure', (row) => bytes(row.read_bytes)],
        ['written', 'figure', (row) => bytes(row.write_bytes)],
    ], ROWS));
}

/** @param {Showing} showing */
async function heapCard({run, runs}) {
    const rows = await rowsOf(run, 'heap');
    const scale = largest(await rowsOfAll(runs, 'heap'), (row) => row.peak_bytes);
    return rows.length > 0 && card('Heap', tableLink('memory'), barTable(rows, [
        ['allocated at', 'label', (row) => named(row.site)],
        ['', 'chart', (row) => bar(row.peak_bytes, scale, 'os')],
        ['at most', 'figure', (row) => bytes(row.peak_bytes)],
        ['not freed', 'figure', (row) => bytes(row.leaked_bytes)],
        ['blocks', 'figure', (row) => number(row.count)],
    ], ROWS));
}

/**
 * At an ordinary exit, threads that wait for work are no news.
 * @param {Run} run
 */
async function pendingCard(run) {
    const rows = run.status?.startsWith('exit 0') ? [] : await rowsOf(run, 'table/pending');
    return rows.length > 0 && card('Not returned', tableLink('pending'), barTable(rows, [
        ['call', 'label', (row) => named(row.function, row.site)],
        ['thread', 'figure', (row) => `${row.rank === null ? '' : `rank ${row.rank}, `}${row.tid}`],
        ['waits for', 'text', (row) => row.waits_for],
    ], ROWS));
}

/** @type {Part} */
export const overview = {
    id: 'overview',
    title: 'Overview',
    datasets: ['about'],
    async show(showing) {
        const {run} = showing;
        const notes = await rowsOf(run, 'notes');
        const isGrave = (/** @type {Row} */ note) =>
            ['lost', 'damage', 'unseen'].includes(note.kind);
        const cards = await Promise.all([
            findingsCard(run),
            pathCard(showing),
            pendingCard(run),
            timeCard(showing),
            efficiencyCards(run, 1),
            regionsCard(showing, ROWS),
            devicesCard(showing),
            programsCard(showing),
            costCard(showing, 'calls', {title: 'Costliest calls', aside: tableLink('calls'),
                label: 'function', count: 'calls', time: 'time_ns',
                tone: (row) => toneOf(run, row.activity)}),
            costCard(showing, 'kernels', {title: 'Kernels', aside: link('All kernels', 'kernels'),
                label: 'kernel', count: 'launches', time: 'total_ns', tone: () => 'kernel'}),
            transfersCard(showing),
            costCard(showing, 'regions', {title: 'Regions', aside: tableLink('regions'),
                label: 'name', count: 'count', time: 'total_ns', tone: () => 'user'}),
            functionsCard(run),
            filesCard(showing),
            heapCard(showing),
        ]);
        return [
            heading(run),
            noteList(notes.filter(isGrave), 'notice'),
            h('div', {class: 'cards'}, cards),
            noteList(notes.filter((note) => !isGrave(note)), 'notes'),
            h('details', {open: cards.flat().some(Boolean) ? null : ''},
                h('summary', {}, 'The summary as text'), h('pre', {tabindex: 0}, run.summary)),
        ];
    },
};
