// Bar charts. They are tables, so their figures can be read and copied too.

import {fill, h} from 'scripts/dom.js';
import {ALL_TONES} from 'scripts/theme.js';
import {factList, withTooltip} from 'scripts/tooltip.js';
import {counted, duration, number, percent} from 'scripts/units.js';

const MORE_ROWS = 100;

/**
 * @param {number | null} value
 * @param {number} scale
 * @param {string} tone
 * @param {Child} [label]
 */
function segment(value, scale, tone, label) {
    const share = scale > 0 ? Math.min(1, (value ?? 0) / scale) : 0;
    return h('span', {class: `tone ${tone}`, style: `width: ${100 * share}%`}, label);
}

/** @param {number | null} value @param {number} scale @param {string} tone */
export function bar(value, scale, tone) {
    return h('div', {class: 'bar'}, !!value && segment(value, scale, tone));
}

/**
 * Times that make up a whole.
 * @param {string} title
 * @param {[string, number | null][]} parts By tone.
 * @param {number} scale
 */
export function stackedBar(title, parts, scale) {
    const all = parts.reduce((total, [, time]) => total + (time ?? 0), 0);
    /** @type {[string, string][]} */
    const facts = parts.filter(([, time]) => time).map(([tone, time]) =>
        [ALL_TONES.get(tone) ?? tone, `${duration(time)}, ${percent(time, all)}`]);
    const element = h('div', {class: 'bar stacked', role: 'img', tabindex: 0,
        'aria-label': facts.map((fact) => fact.join(' ')).join('; ')},
    parts.map(([tone, time]) => !!time && segment(time, scale, tone,
        [h('i'), h('b', {}, percent(time, all)), h('b', {}, ALL_TONES.get(tone))])));
    return withTooltip(element, () => factList(title, facts));
}

/**
 * A name, with a smaller line under it.
 * @param {Child} name
 * @param {Child} [note]
 */
export function named(name, note) {
    const line = (/** @type {Child} */ text, /** @type {string} */ kind) => text &&
        h('div', {class: kind, title: h('p', {}, text).textContent}, text);
    return [line(name, 'name'), line(note, 'note')];
}

/**
 * @param {Row[]} rows
 * @param {[string, 'label' | 'chart' | 'figure' | 'text', (row: Row) => Child][]} columns
 * @param {number} first How many rows to show until more are asked for.
 */
export function barTable(rows, columns, first) {
    const body = h('tbody');
    const footer = h('div', {class: 'more'});
    const extend = (/** @type {number} */ count) => {
        for (const row of rows.slice(body.rows.length, body.rows.length + count)) {
            body.append(h('tr', {}, columns.map(([, kind, content]) =>
                h('td', {class: kind}, h('div', {}, content(row))))));
        }
        const left = rows.length - body.rows.length;
        const next = left > MORE_ROWS ? `${MORE_ROWS} of ${number(left)} more rows`
            : counted(left, 'more row');
        fill(footer, left > 0 && h('button', {click: () => extend(MORE_ROWS)}, `Show ${next}`));
    };
    extend(first);
    const head = h('tr', {}, columns.map(([title, kind]) => h('th', {class: kind}, title)));
    return [h('div', {class: 'wide'}, h('table', {class: 'bars'}, h('thead', {}, head), body)),
        footer];
}

/**
 * Says so if the page has only a part of a dataset's rows.
 * @param {Run} run
 * @param {string} name
 */
export function partNotice(run, name) {
    const {rows, kept, longest} = run.contents[name];
    const table = name.startsWith('table/') ? name.slice('table/'.length) : null;
    return kept < rows && h('p', {class: 'notice'},
        `This page has the ${longest ? `${number(kept)} longest` : `first ${number(kept)}`} of ` +
        `${number(rows)} rows. `, table && ['For all: ', h('code', {},
            `calltap report ${run.arguments}${timeFilter(run)} -t ${table} -o ${table}.csv`)]);
}

/** @param {Run} run */
function timeFilter({from, until}) {
    const ends = [from, until].map((time) => time === null ? '' : `${time}ns`);
    return from === null && until === null ? '' : ` --time-filter ${ends.join(':')}`;
}
