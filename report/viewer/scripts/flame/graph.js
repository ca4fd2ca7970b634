// A tree of frames on the screen, with the root on top.

import {fill, h} from 'scripts/dom.js';
import {Frame} from 'scripts/flame/frames.js';
import {factList, hideTooltip, withTooltip} from 'scripts/tooltip.js';
import {percent} from 'scripts/units.js';

const ROW_HEIGHT = 20;
const NARROWEST = 1 / 1000;

/**
 * A name keeps its shade, in every run.
 * @param {string} name
 */
function shadeOf(name) {
    return [...name].reduce((hash, letter) => (hash * 31 + letter.charCodeAt(0)) % 997, 7) / 997;
}

export class Graph {
    /** @param {(frame: Frame) => void} zoomed Is told before each zoom. */
    constructor(zoomed) {
        this.element = h('div', {class: 'flames', role: 'group',
            'aria-label': 'Flame graph. The arrow keys move, Enter zooms and Escape zooms out.'});
        this.root = new Frame('all', null);
        this.zoomed = this.root;
        this.onZoom = zoomed;
        /** @type {(weight: number) => string} */
        this.text = String;
        this.scale = 0; // the weight that fills the width, unless the root's is more
        this.compares = false;
        this.search = '';
        /** @type {Map<Frame, HTMLElement>} */
        this.boxes = new Map();
    }

    /** @param {Frame} frame */
    zoom(frame) {
        const hadFocus = this.element.contains(document.activeElement);
        this.onZoom(frame);
        this.zoomed = frame;
        this.draw();
        hideTooltip();
        if (hadFocus)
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
        const growth = frame.total - frame.before;
        const change = this.compares && `${growth < 0 ? '−' : '+'}${this.text(Math.abs(growth))}`;
        const matches = frame.name.toLowerCase().includes(this.search);
        const box = h('button', {
            class: [this.search && (matches ? 'match' : 'dimmed'),
                this.compares && (growth < 0 ? 'shrank' : 'grew')].filter(Boolean).join(' '),
            tabindex: frame === this.zoomed ? 0 : -1,
            'aria-label': [frame.name, share(frame.total), change].filter(Boolean).join(', '),
            style: `left: ${100 * left}%; width: ${100 * width}%; ` +
                `top: ${frame.depth * ROW_HEIGHT}px; --shade: ` +
                (this.compares ? Math.abs(growth) / frame.size : shadeOf(frame.name)),
            click: () => this.zoom(frame),
            keydown: (event) => this.press(frame, event),
        }, width > 0.015 && [frame.name, change && ` ${change}`]);
        this.boxes.set(frame, withTooltip(box, () => factList(frame.name, [
            ['with what hangs under it', share(frame.total)], ['itself', share(frame.self)],
            ['before', this.compares && this.text(frame.before)], ['change', change]])));
    }

    /** Under a frame that is too narrow to draw, the widest match is drawn all the same. */
    draw() {
        const {zoomed, root, search} = this;
        const whole = zoomed === root ? Math.max(root.size, this.scale) : zoomed.size;
        let deepest = 0;
        let markedAt = -Infinity;
        this.boxes.clear();
        for (let frame = zoomed.caller; frame; frame = frame.caller)
            this.addBox(frame, 0, 1);
        const placed = [{frame: zoomed, left: 0}];
        for (const {frame, left} of placed) {
            this.addBox(frame, left / whole, frame.size / whole);
            deepest = Math.max(deepest, frame.depth);
            let at = left;
            for (const callee of [...frame.callees.values()].sort((a, b) => b.size - a.size)) {
                if (callee.size >= whole * NARROWEST) {
                    placed.push({frame: callee, left: at});
                } else if (search && Math.abs(at - markedAt) >= whole * NARROWEST) {
                    const [match] = callee.name.toLowerCase().includes(search) ? [callee]
                        : callee.matching(search);
                    markedAt = match ? at : markedAt;
                    placed.push(...match ? [{frame: match, left: at}] : []);
                }
                at += callee.size;
            }
        }
        this.element.style.height = `${(deepest + 1) * ROW_HEIGHT}px`;
        fill(this.element, [...this.boxes.values()]);
    }
}
