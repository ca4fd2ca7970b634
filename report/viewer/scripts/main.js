// The frame of the page: a link to each part, and a column for each run.

import {addressed, askedOf, remember} from 'scripts/address.js';
import {address, fill, h, isSpokenFor} from 'scripts/dom.js';
import {allRuns} from 'scripts/datasets.js';
import {balance} from 'scripts/parts/balance.js';
import {changes} from 'scripts/parts/changes.js';
import {efficiency} from 'scripts/parts/efficiency.js';
import {flame} from 'scripts/parts/flame.js';
import {kernels} from 'scripts/parts/kernels.js';
import {locks} from 'scripts/parts/locks.js';
import {messages} from 'scripts/parts/messages.js';
import {overview} from 'scripts/parts/overview.js';
import {processes} from 'scripts/parts/processes.js';
import {tables} from 'scripts/parts/tables.js';
import {timeline} from 'scripts/parts/timeline.js';
import {unpackSources} from 'scripts/source.js';
import {themeButton} from 'scripts/theme.js';
import {hideTooltip} from 'scripts/tooltip.js';
import {duration} from 'scripts/units.js';

const PARTS = [changes, overview, timeline, processes, messages, balance, efficiency, kernels,
    locks, flame, tables];

const main = h('main', {tabindex: -1, 'aria-busy': 'true'});
const navigation = h('nav', {'aria-label': 'Parts'});
let leaving = new AbortController();

/** @param {Part} part @param {Run} run */
function hasPart(part, run) {
    return part.datasets.some((name) => name === 'about' || name in run.contents);
}

/** @param {unknown} error */
function failure(error) {
    console.error(error);
    return h('p', {class: 'notice', role: 'alert'}, `This cannot be shown: ${error} ` +
        '(if the file was changed on its way here, copy it again).');
}

/** @param {Part} part @param {Showing} showing */
async function column(part, showing) {
    const {run, runs} = showing;
    return h('div', {class: 'run'},
        runs.length > 1 && !part.spansRuns && h('p', {class: 'run-name'}, run.name,
            h('span', {}, duration(run.wall))),
        part.spansRuns || hasPart(part, run) ? await part.show(showing).catch(failure)
            : h('p', {class: 'empty'}, 'This run has no data for this part.'));
}

/** Each part's link comes back to the view in which it was left. */
function keepPlace() {
    if (location.hash)
        navigation.querySelector('[aria-current=page]')?.setAttribute('href', location.hash);
}

/**
 * Of the run that has the focus, or else of the first.
 * @param {KeyboardEvent} event
 */
function focusSearch(event) {
    const within = document.activeElement?.closest('.run') ?? main;
    const input = within.querySelector('input[type=search]');
    if (event.key === '/' && !isSpokenFor(event) && input instanceof HTMLInputElement) {
        event.preventDefault();
        input.focus();
        input.select();
    }
}

/** @param {Run[]} runs */
async function showAddressed(runs) {
    const [id] = addressed();
    const parts = PARTS.filter((part) => runs.some((run) => hasPart(part, run)));
    const current = parts.find((part) => part.id === id) ?? parts[0];
    leaving.abort();
    leaving = new AbortController();
    const {signal} = leaving;
    main.setAttribute('aria-busy', 'true');
    if (!navigation.hasChildNodes())
        fill(navigation, parts.map((part) => h('a', {href: address(part.id)}, part.title)));
    parts.forEach((part, i) => navigation.children[i].setAttribute('aria-current',
        part === current ? 'page' : 'false'));
    keepPlace();
    const columns = await Promise.all(runs.slice(0, current.spansRuns ? 1 : undefined).map((run) =>
        column(current, {run, runs, asked: askedOf(run), signal, remember: (view) =>
            signal.aborted || remember(view, runs.length > 1 ? `${run.index}.` : '')})));
    if (signal.aborted)
        return;
    const hadFocus = main.contains(document.activeElement);
    hideTooltip();
    main.setAttribute('class', current.id);
    fill(main, columns);
    main.scrollTo(0, 0);
    main.setAttribute('aria-busy', 'false');
    if (hadFocus)
        /** @type {HTMLElement} */ (main.querySelector('[data-focus]') ?? main).focus();
}

async function start() {
    const runs = await allRuns();
    await Promise.all(runs.map(unpackSources));
    document.title = `${runs.map((run) => run.name).join(', ')} - calltap`;
    document.getElementById('waiting')?.replaceWith(
        h('header', {id: 'top'}, h('span', {id: 'brand'}, 'calltap'), navigation, themeButton()),
        main);
    window.addEventListener('hashchange', () => showAddressed(runs));
    window.addEventListener('addresschange', keepPlace);
    window.addEventListener('keydown', focusSearch);
    await showAddressed(runs);
}

start().catch((error) => fill(document.body, failure(error)));
