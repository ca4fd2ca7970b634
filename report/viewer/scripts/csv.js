// A table as a CSV file, as `calltap report` writes it.

import {h} from 'scripts/dom.js';

/** @param {Cell} cell */
function field(cell) {
    if (typeof cell !== 'string')
        return String(cell ?? '');
    const isFormula = /^ *[=+\-@\t\r]/.test(cell) && !/^-\d+$/.test(cell);
    const text = isFormula ? `'${cell}` : cell;
    return /["\r\n,;\t]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

/** @param {string} name @param {Rows} table */
export function downloadCsv(name, {columns, rows}) {
    const lines = [columns, ...rows].map((cells) => `${cells.map(field).join(',')}\r\n`);
    const href = URL.createObjectURL(new Blob([lines.join('')], {type: 'text/csv'}));
    h('a', {href, download: `${name}.csv`}).click();
    setTimeout(() => URL.revokeObjectURL(href), 60000);
}
