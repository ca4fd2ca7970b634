// Every table: sorted, searched, a page at a time, and as a CSV file.

import {partNotice} from 'scripts/bars.js';
import {downloadCsv} from 'scripts/csv.js';
import {address, card, fill, h, searchBox} from 'scripts/dom.js';
import {dataset} from 'scripts/datasets.js';
import {bytes, counted, duration, number, seconds} from 'scripts/units.js';

const PAGE_ROWS = 100;
const POINTS_IN_TIME = /^(start|end|queued|submit|time)_ns$/;
const IDENTIFIERS =
    /^(process|pid|ppid|rank|job|queue|line|sender|receiver|caused_by|shape|.*tid)$/;

/** @param {string} column @param {Cell} cell */
function cellText(column, cell) {
    if (typeof cell !== 'number' || IDENTIFIERS.test(column))
        return String(cell ?? '');
    if (POINTS_IN_TIME.test(column))
        return `${seconds(cell, 1000)} s`;
    if (/_ns$|-clock$/.test(column))
        return duration(cell);
    return /(^|_)bytes(_|$)/.test(column) ? bytes(cell) : number(cell);
}

/**
 * The rows that have most of what a link from a finding names.
 * @param {Rows} table
 * @param {URLSearchParams} asked
 */
function evidenceIn({columns, rows}, asked) {
    const wanted = [...asked].filter(([name]) => columns.includes(name));
    const scores = rows.map((cells) =>
        wanted.filter(([name, value]) => String(cells[columns.indexOf(name)]) === value).length);
    const best = scores.reduce((a, b) => Math.max(a, b), 1);
    return new Set(rows.filter((_, i) => scores[i] === best));
}

class Grid {
    /** @param {Rows} table @param {Content} content @param {Set<Cell[]>} marked */
    constructor({columns, rows}, content, marked) {
        this.columns = columns;
        this.marked = marked;
        this.sorted = [...marked, ...rows.filter((cells) => !marked.has(cells))];
        this.found = this.sorted;
        this.search = '';
        this.first = 0;
        this.numeric = columns.map((_, i) => rows.some((cells) => typeof cells[i] === 'number'));
        this.heads = columns.map((name, i) => h('th', {class: this.numeric[i] ? 'figure' : null},
            h('button', {title: content.columnHelp?.[name]?.replaceAll('`', ''),
                click: () => this.sortBy(i)}, name)));
        this.body = h('tbody');
        this.position = h('span', {'aria-live': 'polite'});
        this.back = h('button', {click: () => this.turnTo(this.first - PAGE_ROWS)}, 'Previous');
        this.next = h('button', {click: () => this.turnTo(this.first + PAGE_ROWS)}, 'Next');
        this.turnTo(0);
    }

    /**
     * Amounts start with the largest, and the unknown is always last.
     * @param {number} i
     */
    sortBy(i) {
        const [name, was] = [this.columns[i], this.heads[i].getAttribute('aria-sort')];
        const isAmount = this.numeric[i] && !POINTS_IN_TIME.test(name) && !IDENTIFIERS.test(name);
        const sign = (was ? was === 'ascending' : isAmount) ? -1 : 1;
        this.heads.forEach((head) => head.removeAttribute('aria-sort'));
        this.heads[i].setAttribute('aria-sort', sign < 0 ? 'descending' : 'ascending');
        this.sorted.sort(({[i]: a}, {[i]: b}) => a === null || b === null
            ? Number(a === null) - Number(b === null) : sign * (Number(a > b) - Number(a < b)));
        this.find(this.search);
    }

    /** @param {string} text */
    find(text) {
        this.search = text;
        this.found = !text ? this.sorted : this.sorted.filter((cells) =>
            cells.some((cell) => String(cell ?? '').toLowerCase().includes(text)));
        this.turnTo(0);
    }

    /** @param {number} first */
    turnTo(first) {
        const page = this.found.slice(first, first + PAGE_ROWS);
        this.first = first;
        fill(this.body, page.map((cells) => h('tr',
            {class: this.marked.has(cells) ? 'marked' : null},
            cells.map((cell, i) => h('td', {class: this.numeric[i] ? 'figure' : null, title: cell},
                cellText(this.columns[i], cell))))));
        const isWhole = page.length === this.found.length;
        this.position.textContent = (isWhole ? '' :
            `${number(first + 1)} to ${number(first + page.length)} of `) +
            counted(this.found.length, 'row');
        this.back.hidden = this.next.hidden = isWhole;
        this.back.disabled = first === 0;
        this.next.disabled = first + PAGE_ROWS >= this.found.length;
    }
}

/** @param {Run} run @param {string} name @param {URLSearchParams} asked */
async function tableCard(run, name, asked) {
    const content = run.contents[`table/${name}`];
    const table = await dataset(run.index, `table/${name}`);
    const grid = new Grid(table, content, evidenceIn(table, asked));
    return card(name, [
        searchBox('Find rows', (text) => grid.find(text)),
        h('button', {click: () => downloadCsv(name, {columns: grid.columns, rows: grid.found})},
            'Download CSV'),
    ],
    h('p', {class: 'quiet'}, `One row for each ${content.help?.replaceAll('`', '')}.`,
        grid.marked.size > 0 && ' The rows of the finding are marked.'),
    partNotice(run, `table/${name}`),
    h('div', {class: 'grid', tabindex: 0, role: 'region', 'aria-label': name},
        h('table', {}, h('thead', {}, h('tr', {}, grid.heads)), grid.body)),
    h('div', {class: 'more'}, grid.position, grid.back, grid.next));
}

/** @type {Part} */
export const tables = {
    id: 'tables',
    title: 'Tables',
    datasets: ['about'],
    async show({run, runs, asked}) {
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
            names.includes(current) ? await tableCard(run, current, asked)
                : h('p', {class: 'empty'}, 'This run has no rows in this table.'),
        ];
    },
};
