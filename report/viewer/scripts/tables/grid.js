// One table on the screen: sorted, filtered, and a page at a time.

import {fill, h, searchBox} from 'scripts/dom.js';
import {IDENTIFIERS, POINTS_IN_TIME, cellText, columnFilter, rowFilter}
    from 'scripts/tables/cells.js';
import {counted, number} from 'scripts/units.js';

const PAGE_ROWS = 100;
const FILTER_HELP = 'Some text, =all of it, a number, or a bound such as >5ms';

export class Grid {
    /**
     * @param {Rows} table
     * @param {Content} content
     * @param {Set<Cell[]>} marked
     * @param {Showing} showing
     */
    constructor({columns, rows}, content, marked, {asked, remember}) {
        this.columns = columns;
        this.marked = marked;
        this.remember = remember;
        this.sorted = [...marked, ...rows.filter((cells) => !marked.has(cells))];
        this.found = this.sorted;
        this.first = 0;
        this.numeric = columns.map((_, i) => rows.some((cells) => typeof cells[i] === 'number'));
        const input = (/** @type {string} */ label, /** @type {string} */ key) =>
            searchBox(label, asked.get(key), (typed) => {
                remember({[key]: typed});
                this.filter(0);
            });
        this.search = input('Find rows', 'find');
        this.filters = columns.map((name) => Object.assign(input(`Filter ${name}`, `where_${name}`),
            {placeholder: 'filter', title: FILTER_HELP, size: 1}));
        this.heads = columns.map((name, i) => h('th', {class: this.numeric[i] ? 'figure' : null},
            h('button', {title: content.columnHelp?.[name]?.replaceAll('`', ''),
                click: () => this.toggleOrder(i)}, name), this.filters[i]));
        this.body = h('tbody');
        this.element = h('div', {class: 'grid', tabindex: 0, role: 'region'},
            h('table', {}, h('thead', {}, h('tr', {}, this.heads)), this.body));
        this.position = h('span', {'aria-live': 'polite'});
        this.back = h('button', {click: () => this.turnTo(this.first - PAGE_ROWS)}, 'Previous');
        this.next = h('button', {click: () => this.turnTo(this.first + PAGE_ROWS)}, 'Next');
        const order = asked.get('sort') ?? '';
        if (columns.includes(order.replace(/^-/, '')))
            this.sortBy(columns.indexOf(order.replace(/^-/, '')), order.startsWith('-'));
        this.filter(Math.max(0, parseInt(asked.get('page') ?? '') - 1 || 0) * PAGE_ROWS);
    }

    /**
     * Amounts start with the largest.
     * @param {number} i
     */
    toggleOrder(i) {
        const [name, was] = [this.columns[i], this.heads[i].getAttribute('aria-sort')];
        const isAmount = this.numeric[i] && !POINTS_IN_TIME.test(name) && !IDENTIFIERS.test(name);
        const descends = was ? was === 'ascending' : isAmount;
        this.sortBy(i, descends);
        this.remember({sort: descends ? `-${name}` : name});
        this.filter(0);
    }

    /**
     * The unknown is always last.
     * @param {number} i
     * @param {boolean} descends
     */
    sortBy(i, descends) {
        const sign = descends ? -1 : 1;
        this.heads.forEach((head) => head.removeAttribute('aria-sort'));
        this.heads[i].setAttribute('aria-sort', descends ? 'descending' : 'ascending');
        this.sorted.sort(({[i]: a}, {[i]: b}) => a === null || b === null
            ? Number(a === null) - Number(b === null) : sign * (Number(a > b) - Number(a < b)));
    }

    /** @param {number} first */
    filter(first) {
        const [search, ...filters] =
            [this.search, ...this.filters].map(({value}) => value.trim().toLowerCase());
        const tests = filters.flatMap((text, i) => text ? columnFilter(this.columns, i, text) : []);
        if (search)
            tests.push(rowFilter(this.columns, search));
        this.found = this.sorted.filter((cells) => tests.every((test) => test(cells)));
        this.turnTo(first < this.found.length ? first : 0);
    }

    /** @param {number} first */
    turnTo(first) {
        const page = this.found.slice(first, first + PAGE_ROWS);
        if (first !== this.first)
            this.remember({page: first > 0 && first / PAGE_ROWS + 1});
        this.first = first;
        fill(this.body, page.map((cells) => h('tr',
            {class: this.marked.has(cells) ? 'marked' : null},
            cells.map((cell, i) => h('td', {class: this.numeric[i] ? 'figure' : null, title: cell},
                cellText(this.columns, cells, i))))));
        this.element.scrollTop = 0;
        const isWhole = page.length === this.found.length;
        this.position.textContent = (isWhole ? '' :
            `${number(first + 1)} to ${number(first + page.length)} of `) +
            counted(this.found.length, 'row');
        this.back.hidden = this.next.hidden = isWhole;
        this.back.disabled = first === 0;
        this.next.disabled = first + PAGE_ROWS >= this.found.length;
    }
}
