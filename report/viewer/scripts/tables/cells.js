// How a table's cells are shown, and which of them a filter takes.

import {bytes, duration, number, reading, seconds} from 'scripts/units.js';

export const POINTS_IN_TIME = /^(start|end|queued|submit|time)_ns$/;
export const IDENTIFIERS =
    /^(process|pid|ppid|rank|job|queue|line|sender|receiver|caused_by|target|shape|.*tid)$/;

const UNITS = new Map([['', 1], ['ns', 1], ['us', 1e3], ['µs', 1e3], ['ms', 1e6], ['s', 1e9],
    ['b', 1], ['kib', 2 ** 10], ['mib', 2 ** 20], ['gib', 2 ** 30], ['tib', 2 ** 40]]);

/** @param {string[]} columns @param {Cell[]} cells @param {number} i */
export function cellText(columns, cells, i) {
    const [column, cell] = [columns[i], cells[i]];
    if (typeof cell !== 'number' || IDENTIFIERS.test(column))
        return String(cell ?? '');
    if (POINTS_IN_TIME.test(column))
        return `${seconds(cell, 1000)} s`;
    if (/_ns$|-clock$/.test(column))
        return duration(cell);
    if (column === 'value')
        return reading(String(cells[columns.indexOf('event')]), cell);
    return /(^|_)bytes(_|$)/.test(column) ? bytes(cell) : number(cell);
}

/**
 * A number must be equal, as it is shown or as it is, or lie beyond `>` or `<`. Text need only have
 * the filter's in it, unless that starts with `=`.
 * @param {string[]} columns
 * @param {number} i
 * @param {string} filter In lower case.
 * @returns {(cells: Cell[]) => boolean}
 */
export function columnFilter(columns, i, filter) {
    const [, sign, rest] = /^([<>]=?|=?)\s*(.*)$/s.exec(filter) ?? [];
    const [, digits, unit] = /^(-?[\d,.]+)\s*(\D*)$/.exec(rest) ?? [];
    const wanted = Number(digits?.replaceAll(',', '')) * (UNITS.get(unit) ?? NaN);
    return (cells) => {
        const cell = cells[i];
        if (typeof cell !== 'number') {
            const text = (cell ?? '').toLowerCase();
            return sign === '=' ? text === rest : text.includes(filter);
        }
        if (/[<>]/.test(sign))
            return cell === wanted ? sign.endsWith('=') : sign[0] === '>' ? cell > wanted
                : cell < wanted;
        return cell === wanted || cellText(columns, cells, i).toLowerCase() === rest;
    };
}

/** @type {WeakMap<Cell[], string>} */
const texts = new WeakMap();

/**
 * The rows that have the text, as it is shown or as it is. `rank 1` and `count > 5` are filters.
 * @param {string[]} columns
 * @param {string} text In lower case.
 * @returns {(cells: Cell[]) => boolean}
 */
export function rowFilter(columns, text) {
    const [, name, filter] = /^(\w+)(?:\s*(?=[<>=])|\s+(?=\d+$))(.+)$/.exec(text) ?? [];
    const byColumn = columns.includes(name) && columnFilter(columns, columns.indexOf(name), filter);
    return (cells) => {
        const whole = texts.get(cells) ?? cells.concat(
            cells.map((_, i) => cellText(columns, cells, i))).join('\n').toLowerCase();
        texts.set(cells, whole);
        return (byColumn && byColumn(cells)) || whole.includes(text);
    };
}
