// Links to the timeline.

import {link} from 'scripts/dom.js';

/**
 * A search for the events that have each of these as their whole name or site.
 * @param {(Cell | undefined)[]} texts
 */
export function exactly(...texts) {
    return texts.filter(Boolean).map((text) => JSON.stringify(text)).join(' ') || null;
}

/**
 * To the longest such event of a process, zoomed in on.
 * @param {string} text
 * @param {Run} run
 * @param {Cell} process
 * @param {(Cell | undefined)[]} names As for `exactly`.
 */
export function eventLink(text, run, process, ...names) {
    return link(text, 'timeline',
        {run: run.index, process, find: exactly(...names), go: 'longest'});
}

/**
 * To the longest stretch of the critical path that is of this process and of this row of the path.
 * @param {string} text
 * @param {Run} run
 * @param {Cell} process
 * @param {string} name
 */
export function pathLink(text, run, process, name) {
    const step = name.startsWith('from ') ? name : name.replace(/ from .*/, '');
    return link(text, 'timeline', {run: run.index, process, go: 'path', step});
}
