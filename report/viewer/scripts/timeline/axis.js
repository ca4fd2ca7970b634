// The stretch of time on the screen. All the page's runs share one, so they zoom and pan together.

import {clamp} from 'scripts/sums.js';

const SHORTEST_NS = 20;

export class Axis extends EventTarget {
    /** @param {Run[]} runs */
    constructor(runs) {
        super();
        this.first = Math.min(...runs.map((run) => run.from ?? 0));
        this.last = Math.max(this.first + SHORTEST_NS,
            ...runs.map((run) => Math.min(run.wall, run.until ?? Infinity)));
        this.from = this.first;
        this.until = this.last;
    }

    get span() {
        return this.until - this.from;
    }

    /** @param {number} from @param {number} until */
    show(from, until) {
        const span = clamp(until - from, SHORTEST_NS, this.last - this.first);
        this.from = clamp((from + until - span) / 2, this.first, this.last - span);
        this.until = this.from + span;
        this.dispatchEvent(new Event('change'));
    }

    showAll() {
        this.show(this.first, this.last);
    }

    /**
     * @param {number} factor Under 1 zooms in.
     * @param {number} around A time that stays put.
     */
    zoom(factor, around = (this.from + this.until) / 2) {
        const scale = Math.max(factor, SHORTEST_NS / this.span);
        this.show(around - (around - this.from) * scale, around + (this.until - around) * scale);
    }

    /** @param {number} share Of the screen. */
    pan(share) {
        this.show(this.from + this.span * share, this.until + this.span * share);
    }

    /**
     * With as much again on each side.
     * @param {number} start
     * @param {number} end
     */
    frame(start, end) {
        this.show(2 * start - end, 2 * end - start);
    }

    /**
     * Pans no further than it must.
     * @param {number} start
     * @param {number} end
     */
    reveal(start, end) {
        if (end < this.from || start > this.until)
            this.pan((start - this.from) / this.span - 0.5);
    }
}

/** @param {Scene} scene @param {number} time */
export function xOf({from, until, gutter, width}, time) {
    return gutter + (time - from) * (width - gutter) / (until - from);
}

/** @param {Scene} scene @param {number} x */
export function timeOf({from, until, gutter, width}, x) {
    return from + (x - gutter) * (until - from) / (width - gutter);
}
