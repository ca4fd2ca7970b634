// One run's timeline on the screen: its scrolling, its selection, and what it says of them.

import {painter} from 'scripts/canvas.js';
import {checkBox, fill, h} from 'scripts/dom.js';
import {clamp} from 'scripts/sums.js';
import {timeOf} from 'scripts/timeline/axis.js';
import {describe, omissions} from 'scripts/timeline/details.js';
import {RULER_HEIGHT, firstAfter, firstWhere, layOut, pieceNear} from 'scripts/timeline/model.js';
import {paintScene} from 'scripts/timeline/paint.js';

const REACH_PIXELS = 3;
const HELP = 'Drag to pan. Ctrl and the wheel, or a drag on the ruler, zooms. ' +
    'Keys: W and S zoom, A and D pan, the arrows choose, Enter zooms to the choice, 0 shows all, ' +
    '/ finds.';

export class Chart {
    /**
     * @param {Showing} showing
     * @param {Timeline} timeline
     * @param {import('scripts/timeline/axis.js').Axis} axis
     */
    constructor({run, signal}, timeline, axis) {
        this.run = run;
        this.axis = axis;
        /** @type {Scene} */
        this.scene = {timeline, from: 0, until: 1, width: 1, height: 1, gutter: 0, scroll: 0,
            selected: null, hovered: null, matches: null, showsArrows: true, band: null};
        this.canvas = h('canvas', {tabindex: 0, role: 'application', 'data-focus': '',
            'aria-label': `Timeline. ${HELP}`});
        this.sheet = h('div', {}, this.canvas);
        this.scroller = h('div', {class: 'scroller', tabindex: -1}, this.sheet);
        this.lacking = h('p', {class: 'lacking'});
        this.said = h('div', {class: 'facts', 'aria-live': 'polite'});
        this.minor = checkBox(timeline.showsMinor, (checked) => this.showMinor(checked));
        /** @type {Line | null} */
        this.scrollTo = null;
        this.repaint = painter(this.scroller, signal, () => this.paint());
        this.scroller.addEventListener('scroll', this.repaint);
        axis.addEventListener('change', this.repaint, {signal});
        this.select(null);
    }

    paint() {
        const {scene, scroller, scrollTo: line} = this;
        const {clientWidth: width, clientHeight: height} = scroller;
        this.sheet.style.height = `${scene.timeline.height}px`;
        if (line && (line.top - RULER_HEIGHT < scroller.scrollTop ||
                line.top + line.height > scroller.scrollTop + height))
            scroller.scrollTop = line.top - height / 3;
        this.scrollTo = null;
        Object.assign(scene, {from: this.axis.from, until: this.axis.until, width, height,
            gutter: Math.round(clamp(width / 4, 60, 210)), scroll: scroller.scrollTop});
        const lacks = h('p', {}, omissions(this.run, scene, paintScene(this.canvas, scene)));
        // Replacing the same words would undo the user's selecting them.
        if (lacks.textContent !== this.lacking.textContent)
            fill(this.lacking, [...lacks.childNodes]);
    }

    /** @param {number} x @param {number} y @returns {Spot | null} */
    spotAt(x, y) {
        const {scene} = this;
        const {lines} = scene.timeline;
        const line = lines[firstWhere(lines.length, (i) => lines[i].top > y + scene.scroll) - 1];
        if (y < RULER_HEIGHT || !line || y + scene.scroll >= line.top + line.height)
            return null;
        if (x < scene.gutter || !line.track)
            return {line, index: -1};
        const time = timeOf(scene, x);
        let index = -1;
        if (line.lane && line.track.kind === 'counter' && !line.track.hasIntervals)
            index = firstAfter(line.lane, time) - 1;
        else if (line.lane)
            index = pieceNear(line.lane, time, timeOf(scene, x + REACH_PIXELS) - time);
        return index < 0 ? null : {line, index};
    }

    /**
     * The times of the event that is selected, if one is.
     * @returns {[number, number] | null}
     */
    selectedTimes() {
        const {line, index = -1} = this.scene.selected ?? {};
        return line?.lane && index >= 0 ? [line.lane.starts[index], line.lane.ends[index]] : null;
    }

    /**
     * And brings it on the screen.
     * @param {Spot | null} spot
     */
    select(spot) {
        this.scene.selected = spot;
        this.scrollTo = spot?.line ?? null;
        const times = this.selectedTimes();
        if (times)
            this.axis.reveal(...times);
        fill(this.said,
            spot ? describe(this.scene.timeline, spot) : h('p', {class: 'quiet'}, HELP));
        this.repaint();
    }

    zoomToSelected() {
        const times = this.selectedTimes();
        if (times)
            this.axis.frame(...times);
    }

    /**
     * Folds or unfolds a process, and selects it.
     * @param {Group} group
     * @param {boolean} folded
     */
    fold(group, folded) {
        group.folded = folded;
        this.scene.hovered = null;
        const line = layOut(this.scene.timeline).lines.find((other) => other.group === group);
        this.select(line ? {line, index: -1} : null);
    }

    /** @param {boolean} shown */
    showMinor(shown) {
        this.minor.checked = this.scene.timeline.showsMinor = shown;
        this.scene.hovered = null;
        layOut(this.scene.timeline);
        this.select(null);
    }

    /** @param {Lane} lane @param {number} index */
    goTo(lane, index) {
        const {timeline} = this.scene;
        if (lane.track.isMinor && !timeline.showsMinor)
            this.showMinor(true);
        const group = timeline.groups.find(({process}) => process === lane.track.owner);
        if (group?.folded)
            this.fold(group, false);
        const line = timeline.lines.find((other) => other.lane === lane);
        this.select(line ? {line, index} : null);
    }
}
