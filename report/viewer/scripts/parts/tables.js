// Every table: sorted, searched, a page at a time, and as a CSV file.

import {partNotice} from 'scripts/bars.js';
import {downloadCsv} from 'scripts/csv.js';
import {address, card, h} from 'scripts/dom.js';
import {dataset, rowsOf} from 'scripts/datasets.js';
import {Grid} from 'scripts/tables/grid.js';
import {counted, duration, number} from 'scripts/units.js';

const COSTS = ['wait_ns', 'path_ns', 'total_ns', 'duration_ns'];
const OF_WHOLE_LIVES = ['threads', 'counters', 'schedule'];

/**
 * The rows that have most of what a link from a finding names, among those of its job.
 * @param {Run} run
 * @param {Rows} table
 * @param {URLSearchParams} asked
 */
async function evidenceIn(run, {columns, rows}, asked) {
    const wanted = [...asked].filter(([name]) => columns.includes(name));
    const others = new Set((await rowsOf(run, 'balance')).filter(
        ({job}) => asked.has('job') && String(job) !== asked.get('job')).map((row) => row.process));
    const scores = rows.map((cells) => others.has(cells[columns.indexOf('process')]) ? 0
        : wanted.filter(([name, value]) => String(cells[columns.indexOf(name)]) === value).length);
    const best = scores.reduce((a, b) => Math.max(a, b), 1);
    return new Set(rows.filter((_, i) => scores[i] === best));
}

/** @param {Grid} grid */
function markedNote({columns, marked}) {
    const cost = COSTS.find((name) => columns.includes(name)) ?? '';
    const total = [...marked].reduce((all, cells) => all + Number(cells[columns.indexOf(cost)]), 0);
    return marked.size > 0 && ` Marked: the finding's ${counted(marked.size, 'row')}` +
        `${total > 0 ? `, with ${duration(total)} of ${cost}` : ''}.`;
}

/** @param {Showing} showing @param {string} name */
async function tableCard(showing, name) {
    const {run, asked} = showing;
    const content = run.contents[`table/${name}`];
    const table = await dataset(run.index, `table/${name}`);
    const grid = new Grid(table, content, await evidenceIn(run, table, asked), showing);
    grid.element.setAttribute('aria-label', name);
    return card(name, [
        grid.search,
        h('button', {click: () => downloadCsv(name, {columns: grid.columns, rows: grid.found})},
            'Download CSV'),
    ],
    h('p', {class: 'quiet'},
        `One row for each ${content.help?.replace(/`|\[|\]\(.*?\)/g, '')}.`, markedNote(grid)),
    (run.from ?? run.until) !== null && OF_WHOLE_LIVES.includes(name) && h('p', {class: 'notice'},
        'These figures are of whole lives, and not of the selected time alone.'),
    partNotice(run, `table/${name}`), grid.element,
    h('div', {class: 'more'}, grid.position, grid.back, grid.next));
}

/** @type {Part} */
export const tables = {
    id: 'tables',
    title: 'Tables',
    datasets: ['about'],
    async show(showing) {
        const {run, runs, asked} = showing;
        const namesIn = (/** @type {Run[]} */ some) =>
            run.tables.filter((name) => some.some((other) => `table/${name}` in other.contents));
        const names = namesIn([run]);
        const current = [asked.get('table') ?? '', 'calls', ...names].find(
            (name) => namesIn(runs).includes(name)) ?? '';
        return [
            h('nav', {class: 'chips', 'aria-label': 'Tables'}, names.map((table) => h('a', {
                href: address('tables', {table}),
                'aria-current': String(table === current),
                'data-focus': table === current ? '' : null,
            }, table, h('small', {}, number(run.contents[`table/${table}`].rows))))),
            names.includes(current) ? await tableCard(showing, current)
                : h('p', {class: 'empty'}, 'This run has no rows in this table.'),
        ];
    },
};
