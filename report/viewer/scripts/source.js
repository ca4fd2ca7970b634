// The lines around a site, in a page that was made with --source.

import {h} from 'scripts/dom.js';
import {rowsOf} from 'scripts/datasets.js';
import {groupBy} from 'scripts/sums.js';

/** @type {Map<Run, Map<string, Row[]>>} */
const excerpts = new Map();

/** @param {Run} run */
export async function unpackSources(run) {
    excerpts.set(run, groupBy(await rowsOf(run, 'sources'), (row) => row.place));
}

/** @param {Row} excerpt */
function listing({file, line, first, text}) {
    return h('pre', {tabindex: 0}, h('span', {class: 'quiet'}, file), String(text).split('\n').map(
        (code, i) => h(first + i === line ? 'mark' : 'span', {},
            `${String(first + i).padStart(5)}  ${code}`)));
}

/**
 * A site has only its file's base name, so files that share one are all shown.
 * @param {Run} run
 * @param {Cell | undefined} text In which the first place, such as `(cg.c:51)`, counts.
 */
export function sourceOf(run, text) {
    const [, place] = /\(([^()]+:\d+)\)/.exec(String(text)) ?? [];
    const found = excerpts.get(run)?.get(place);
    return found && h('details', {class: 'source'},
        h('summary', {}, `Source at ${place}`), found.map(listing));
}
