// Stacks as a flame graph, with callers on top.

import {card, chooser, fill, h, searchBox, tableLink} from 'scripts/dom.js';
import {rowsOf} from 'scripts/datasets.js';
import {groupBy} from 'scripts/sums.js';
import {factList, hideTooltip, withTooltip} from 'scripts/tooltip.js';
import {bytes, counted, duration, percent} from 'scripts/units.js';

const ROW_HEIGHT = 20;
const NARROWEST = 1 / 1000;

/** What can be drawn, with the table that each is from. */
const SOURCES = [
    {dataset: 'flame', table: 'stacks', of: 'the samples',
        text: (/** @type {number} */ weight) => counted(weight, 'sample')},
    {dataset: 'call flame', table: 'call_stacks', of: 'the time in traced calls', text: duration},
    {dataset: 'heap flame', table: 'memory_stacks', of: 'the bytes', text: bytes},
];

class Frame {
    /** @param {string} name @param {Frame | null} caller */
    constructor(name, caller) {
        this.name = name;
        this.caller = caller;
        /** @type {number} */
        this.depth = caller ? caller.depth + 1 : 0;
        this.total = 0;
        this.self = 0;
        /** @type {Map<string, Frame>} */
        this.callees = new Map();
    }

    /** @param {string[]} names @param {number} weight */
    add(names, weight) {
        /** @type {Frame} */
        let frame = this;
        frame.total += weight;
        for (const name of names) {
            const callee = frame.callees.get(name) ?? new Frame(name, frame);
            frame.callees.set(name, callee);
            frame = callee;
            frame.total += weight;
        }
        frame.self += weight;
    }

    /**
     * The weight of the stacks that have a name with this text.
     * @param {string} text
     */
    matching(text) {
        let weight = 0;
        for (let frame, waiting = [...this.callees.values()]; (frame = waiting.pop());) {
            if (frame.name.toLowerCase().includes(text))
                weight += frame.total;
            else
                frame.callees.forEach((callee) => waiting.push(callee));
        }
        return weight;
    }
}

/**
 * A function is one frame, whichever of its lines made the call.
 * @param {Row[]} stacks Of one event.
 */
function treeOf(stacks) {
    const root = new Frame('all', null);
    for (const {stack, weight} of stacks)
        root.add(stack.replace(/ \([^();]*:\d+\)(?=;|$)/g, '').split(';'), weight);
    if (root.total < stacks[0].whole)
        root.add(['(rare stacks, left out of this page)'], stacks[0].whole - root.total);
    return root;
}

/**
 * A name keeps its shade, in every run.
 * @param {string} name
 */
function shadeOf(name) {
    return [...name].reduce((hash, letter) => (hash * 31 + letter.charCodeAt(0)) % 997, 7) / 997;
}

class Graph {
    constructor() {
        this.element = h('div', {class: 'flames', role: 'group',
            'aria-label': 'Flame graph. The arrow keys move, Enter zooms and Escape zooms out.'});
        this.root = new Frame('all', null);
        this.zoomed = this.root;
        this.text = SOURCES[0].text;
        this.search = '';
        /** @type {Map<Frame, HTMLElement>} */
        this.boxes = new Map();
    }

    /** @param {Frame} frame */
    zoom(frame) {
        this.zoomed = frame;
        this.draw();
        hideTooltip();
        this.boxes.get(frame)?.focus();
    }

    /** @param {Frame} frame @param {KeyboardEvent} event */
    press(frame, event) {
        const shown = [...this.boxes.keys()];
        const level = shown.filter((other) => other.depth === frame.depth);
        const next = new Map([
            ['ArrowUp', frame.caller],
            ['ArrowDown', shown.find((other) => other.caller === frame)],
            ['ArrowLeft', level[level.indexOf(frame) - 1]],
            ['ArrowRight', level[level.indexOf(frame) + 1]],
        ]);
        if (event.key === 'Escape')
            this.zoom(this.root);
        if (next.has(event.key)) {
            event.preventDefault();
            this.boxes.get(next.get(event.key) ?? frame)?.focus();
        }
    }

    /**
     * @param {Frame} frame
     * @param {number} left
     * @param {number} width Both as shares.
     */
    addBox(frame, left, width) {
        const share = (/** @type {number} */ weight) =>
            `${this.text(weight)}, ${percent(weight, this.root.total)}`;
        const matches = frame.name.toLowerCase().includes(this.search);
        const box = h('button', {
            class: this.search ? (matches ? 'match' : 'dimmed') : null,
            tabindex: frame === this.zoomed ? 0 : -1,
            'aria-label': `${frame.name}, ${share(frame.total)}`,
            style: `left: ${100 * left}%; width: ${100 * width}%; ` +
                `top: ${frame.depth * ROW_HEIGHT}px; --shade: ${shadeOf(frame.name)}`,
            click: () => this.zoom(frame),
            keydown: (event) => this.press(frame, event),
        }, width > 0.015 && frame.name);
        this.boxes.set(frame, withTooltip(box, () => factList(frame.name,
            [['with callees', share(frame.total)], ['itself', share(frame.self)]])));
    }

    draw() {
        const whole = this.zoomed.total;
        let deepest = 0;
        this.boxes.clear();
        for (let frame = this.zoomed.caller; frame; frame = frame.caller)
            this.addBox(frame, 0, 1);
        const placed = [{frame: this.zoomed, left: 0}];
        for (const {frame, left} of placed) {
            this.addBox(frame, left / whole, frame.total / whole);
            deepest = frame.depth;
            let at = left;
            for (const callee of [...frame.callees.values()].sort((a, b) => b.total - a.total)) {
                if (callee.total >= whole * NARROWEST)
                    placed.push({frame: callee, left: at});
                at += callee.total;
            }
        }
        this.element.style.height = `${(deepest + 1) * ROW_HEIGHT}px`;
        fill(this.element, [...this.boxes.values()]);
    }
}

/**
 * One for each event of each source.
 * @param {Run} run
 */
async function choicesOf(run) {
    const choices = await Promise.all(SOURCES.map(async (source) =>
        [...groupBy(await rowsOf(run, source.dataset), (row) => row.event)]
            .map(([event, stacks]) => ({...source, event, stacks}))));
    const orderOf = (/** @type {Row} */ {event}) =>
        Number(event === 'idle in calls') - Number(event === 'cpu-clock');
    return choices.flat().sort((a, b) => orderOf(a) - orderOf(b));
}

/** @type {Part} */
export const flame = {
    id: 'flame',
    title: 'Flame graph',
    datasets: SOURCES.map(({dataset}) => dataset),
    async show({run}) {
        const choices = await choicesOf(run);
        const graph = new Graph();
        const found = h('span', {'aria-live': 'polite'});
        const [source, help] = [h('span'), h('p', {class: 'quiet'})];
        const update = () => {
            const {root, search} = graph;
            found.textContent = search && `${percent(root.matching(search), root.total)} match`;
            graph.draw();
        };
        const choose = (/** @type {number} */ index) => {
            const {stacks, table, of, text} = choices[index];
            const isFlat = stacks.every(({stack}) => stack.split(';').length <= 2);
            graph.root = graph.zoomed = treeOf(stacks);
            graph.text = text;
            fill(source, tableLink(table));
            fill(help, `Width is the share of ${of}, and callees hang under their caller. ` +
                'Click one to zoom in, and the top to zoom out.',
            isFlat && [' This run has no callers: record with ', h('code', {}, '-g'), '.']);
            update();
        };
        choose(0);
        return card('Flame graph', [
            found,
            searchBox('Find a function', (text) => {
                graph.search = text;
                update();
            }),
            chooser('Show', choices.map(({event}) => event), choose),
            source,
        ], graph.element, help);
    },
};
