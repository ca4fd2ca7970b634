// The flame graph, with its controls.

import {checkpoint} from 'scripts/address.js';
import {card, checkBox, chooser, fill, h, searchBox, tableLink} from 'scripts/dom.js';
import {treeOf} from 'scripts/flame/frames.js';
import {Graph} from 'scripts/flame/graph.js';
import {SOURCES, eventsOf, ownersOf, stacksOf} from 'scripts/flame/stacks.js';
import {sum} from 'scripts/sums.js';
import {counted, number, percent} from 'scripts/units.js';

/** @typedef {import('scripts/flame/stacks.js').FlameEvent} FlameEvent */

/** Enter zooms to one match after another, the widest first. */
class Finder {
    /** @param {Graph} graph @param {Showing} showing */
    constructor(graph, {asked, remember}) {
        this.graph = graph;
        /** @type {Graph['root'][]} */
        this.found = [];
        this.status = h('span', {class: 'found', 'aria-live': 'polite'});
        this.input = searchBox('Find a function', asked.get('find'), (typed) => {
            remember({find: typed});
            this.update();
        });
        this.input.onkeydown = ({key, shiftKey}) => {
            const {found} = this;
            const at = found.indexOf(graph.zoomed);
            const next = (found.length + (shiftKey ? Math.max(0, at) - 1 : at + 1)) % found.length;
            if (key === 'Enter' && found.length > 0) {
                graph.zoom(found[next]);
                this.status.textContent =
                    `${number(next + 1)} of ${number(found.length)}, by width`;
            }
        };
    }

    update() {
        const {graph} = this;
        graph.search = this.input.value.trim().toLowerCase();
        this.found = graph.search ? graph.root.matching(graph.search) : [];
        this.status.textContent = graph.search && counted(this.found.length, 'match', 'matches') +
            (this.found.length === 0 ? '' : `, ${percent(sum(this.found, (frame) => frame.total),
                graph.root.total)}. Enter goes to the widest`);
        graph.draw();
    }
}

/**
 * The rows of another run's that are of the same event, and of a like owner.
 * @param {FlameEvent[]} events
 * @param {FlameEvent} event
 * @param {string | null} like
 */
async function alike(events, {event}, like) {
    const other = events.find((candidate) => candidate.event === event);
    const owners = other && like !== null ? await ownersOf(other) : [];
    const found = owners.filter((owner) => owner.like === like);
    const rows = found.length > 1 ? found.flatMap((owner) => owner.rows) : found[0]?.rows;
    return other && rows ? stacksOf(other, rows, false) : null;
}

/** @param {Map<string, number> | null} stacks */
function totalOf(stacks) {
    return [...stacks?.values() ?? []].reduce((total, weight) => total + weight, 0);
}

/** @param {FlameEvent} event @param {boolean} inverted @param {Run | false} base */
function helpOf({rows, of}, inverted, base) {
    const isFlat = rows.every(({stack}) => stack.split(';').length <= 2);
    return [
        `Width is the share of ${of}, and ${inverted ? 'callers hang under what they call'
            : 'callees hang under their caller'}. Click one to zoom in, and the top to zoom out.`,
        base && ` Orange has grown since ${base.name}, and blue has shrunk. Each stack is as ` +
            'wide as in the run that has more of it.',
        isFlat && [' This run has no callers: record with ', h('code', {}, '-g'), '.'],
    ];
}

/** @type {Part} */
export const flame = {
    id: 'flame',
    title: 'Flame graph',
    datasets: SOURCES.map(({dataset}) => dataset),
    async show(showing) {
        const {run, runs, asked, remember} = showing;
        const eventsByRun = await Promise.all(runs.map(eventsOf));
        const events = eventsByRun[run.index];
        const view = Object.fromEntries(asked);
        const graph = new Graph((frame) => {
            checkpoint();
            remember({frame: frame.path().join(';')});
        });
        const finder = new Finder(graph, showing);
        const [owner, source, help] = [h('span'), h('span'), h('p', {class: 'quiet'})];
        const difference = h('label', {}, checkBox(Boolean(view.difference),
            (checked) => change({difference: checked ? '1' : ''})), ' Difference');
        const update = async () => {
            const event = events.find((other) => other.event === view.event) ?? events[0];
            const owners = await ownersOf(event);
            const {like, rows, id} = owners.find((other) => other.id === view.of) ?? owners[0];
            const others = await Promise.all(eventsByRun.map((its) =>
                its === events ? null : alike(its, event, like)));
            const before = view.difference ? others[run.index - 1] : null;
            graph.root = treeOf(stacksOf(event, rows, !before), before ?? new Map(),
                Boolean(view.inverted));
            graph.zoomed = (view.frame ?? '').split(';').reduce(
                (frame, name) => frame.callees.get(name) ?? frame, graph.root);
            Object.assign(graph, {text: event.text, compares: Boolean(before),
                scale: Math.max(...others.map(totalOf))});
            difference.hidden = !others[run.index - 1];
            if (owner.dataset.event !== event.event) {
                fill(owner, chooser('Of', owners.map(({name}) => name),
                    owners.findIndex((other) => other.id === id),
                    (index) => change({of: owners[index].id})));
            }
            owner.dataset.event = event.event;
            fill(source, tableLink(event.table));
            fill(help, helpOf(event, Boolean(view.inverted), !!before && runs[run.index - 1]));
            finder.update();
        };
        const change = (/** @type {Record<string, string>} */ changed) => {
            Object.assign(view, {frame: ''}, changed);
            remember({frame: null, ...changed});
            update();
        };
        await update();
        return card('Flame graph', [
            finder.status,
            finder.input,
            chooser('Show', events.map(({event}) => event),
                events.findIndex(({event}) => event === view.event),
                (index) => change({event: events[index].event})),
            owner,
            h('label', {}, checkBox(Boolean(view.inverted),
                (checked) => change({inverted: checked ? '1' : ''})), ' Inverted'),
            difference,
            source,
        ], graph.element, help);
    },
};
