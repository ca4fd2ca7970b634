// The address holds the view, so that reloading, Back and a shared link all come back to it.
// Where there are several runs, `1.sort` is the second one's `sort`.

import {address} from 'scripts/dom.js';

const PAUSE_MS = 350; // browsers refuse to change the address much more often
const OF_ALL_RUNS = ['table', 'find', 'zoom'];

/** @type {Map<string, string | null>} */
const unwritten = new Map();
let pause = 0;
let shown = location.hash; // a new address comes a little before the event that tells of it

/** @returns {[string, URLSearchParams]} The part, and what is asked of it. */
export function addressed() {
    const [part, query] = location.hash.slice(1).split('?');
    return [part, new URLSearchParams(query)];
}

/**
 * A link from one run says nothing of the others' processes.
 * @param {Run} run
 */
export function askedOf(run) {
    const [, all] = addressed();
    const isMeant = (all.get('run') ?? String(run.index)) === String(run.index);
    const asked = new URLSearchParams([...all].filter(([name]) =>
        !/^\d+\./.test(name) && (isMeant || OF_ALL_RUNS.includes(name))));
    for (const [name, value] of all) {
        if (name.startsWith(`${run.index}.`))
            asked.set(name.slice(name.indexOf('.') + 1), value);
    }
    return new URLSearchParams([...asked].filter(([, value]) => value));
}

function write() {
    const [part, asked] = addressed();
    if (unwritten.size === 0 || location.hash !== shown)
        return;
    for (const [name, value] of unwritten) {
        const overrides = /^\d+\./.test(name) && asked.has(name.replace(/^\d+\./, ''));
        if (value || overrides)
            asked.set(name, value ?? '');
        else
            asked.delete(name);
    }
    unwritten.clear();
    history.replaceState(null, '', address(part, Object.fromEntries(asked)));
    shown = location.hash;
    window.dispatchEvent(new Event('addresschange'));
    clearTimeout(pause);
    pause = setTimeout(() => {
        pause = 0;
        write();
    }, PAUSE_MS);
}

/**
 * @param {View} view
 * @param {string} [prefix] A run's.
 */
export function remember(view, prefix = '') {
    for (const [name, value] of Object.entries(view))
        unwritten.set(prefix + name, value || value === 0 ? String(value) : null);
    if (!pause)
        queueMicrotask(write);
}

/** Before a jump, so that Back undoes it. The jump is written at once. */
export function checkpoint() {
    write();
    clearTimeout(pause);
    pause = 0;
    history.pushState(null, '', location.href);
}

// What is still unwritten belongs to the view that is being left.
window.addEventListener('click', write, {capture: true});
window.addEventListener('hashchange', () => {
    shown = location.hash;
    unwritten.clear();
});
