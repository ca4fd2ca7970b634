// One run's timeline on the screen: its scrolling, its selection, and what it says of them.

import {checkpoint} from 'scripts/address.js';
import {painter} from 'scripts/canvas.js';
import {checkBox, fill, h} from 'scripts/dom.js';
import {sourceOf} from 'scripts/source.js';
import {clamp} from 'scripts/sums.js';
import {timeOf} from 'scripts/timeline/axis.js';
import {describe, omissions} from 'scripts/timeline/details.js';
import {RULER_HEIGHT, firstAfter, firstWhere, layOut, pieceNear} from 'scripts/timeline/model.js';
import {paintScene} from 'scripts/timeline/paint.js';
import {nextOnPath, trackOnPath} from 'scripts/timeline/path.js';
import {describeStretch} from 'scripts/timeline/stretch.js';
import {viewOf} from 'scripts/timeline/view.js';

const REACH_PIXELS = 3;
const HELP = 'Drag to pan. Ctrl and the wheel, or a drag on the ruler, zooms. A drag with ' +
    'Shift sums up a stretch. Keys: W and S zoom, A and D pan, the arrows choose, Enter zooms to ' +
    'the choice, G follows its arrow, N and P step along the critical path, 0 shows all, / finds.';

export class Chart {
    /**
     * @param {Showing} showing
     * @param {Timeline} timeline
     * @param {import('scripts/timeline/axis.js').Axis} axis
     */
    constructor({run, signal, remember}, timeline, axis) {
        this.run = run;
        this.axis = axis;
        this.remember = remember;
        /** @type {Scene} */
        this.scene = {timeline, from: 0, until: 1, width: 1, height: 1, gutter: 0, scroll: 0,
            selected: null, hovered: null, matches: null, showsArrows: true, showsPath: true,
            drawnArrows: [], stretch: null, band: null};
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
    }

    changed() {
        this.remember(viewOf(this.scene));
        this.repaint();
    }

    paint() {
        const {scene, scroller, scrollTo: line} = this;
        const {path} = scene.timeline;
        const {clientWidth: width, clientHeight: height} = scroller;
        this.sheet.style.height = `${scene.timeline.height}px`;
        if (line && (line.top - RULER_HEIGHT < scroller.scrollTop ||
                line.top + line.height > scroller.scrollTop + height - (path?.height ?? 0)))
            scroller.scrollTop = line.top - height / 3;
        this.scrollTo = null;
        Object.assign(scene, {from: this.axis.from, until: this.axis.until, width, height,
            gutter: Math.round(clamp(width / 4, 60, 210)), scroll: scroller.scrollTop});
        if (path)
            path.top = Math.min(scene.timeline.height, scene.scroll + height) - path.height;
        const lacks = h('p', {}, omissions(this.run, scene, paintScene(this.canvas, scene)));
        // Replacing the same words would undo the user's selecting them.
        if (lacks.textContent !== this.lacking.textContent)
            fill(this.lacking, [...lacks.childNodes]);
    }

    /** @param {number} x @param {number} y @returns {Spot | null} */
    spotAt(x, y) {
        const {scene} = this;
        const {lines, path} = scene.timeline;
        const line = path && y + scene.scroll >= path.top ? path
            : lines[firstWhere(lines.length, (i) => lines[i].top > y + scene.scroll) - 1];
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
        return index < 0 ? this.sampleAt(line.track, time) : {line, index};
    }

    /**
     * What a thread was running.
     * @param {Track} track
     * @param {number} time
     * @returns {Spot | null}
     */
    sampleAt({samples}, time) {
        const line = samples && this.scene.timeline.lines.find((other) => other.track === samples);
        const index = line?.lane ? pieceNear(line.lane, time, 0) : -1;
        return line && index >= 0 ? {line, index} : null;
    }

    /**
     * The times of the event that is selected, if one is.
     * @returns {[number, number] | null}
     */
    selectedTimes() {
        const {line, index = -1} = this.scene.selected ?? {};
        return line?.lane && index >= 0 ? [line.lane.starts[index], line.lane.ends[index]] : null;
    }

    /** The middle of the selection if that is on the screen, else the screen's. */
    timeOfInterest() {
        const {from, until} = this.axis;
        const [start, end] = this.selectedTimes() ?? [from, until];
        return end < from || start > until ? (from + until) / 2
            : (Math.max(start, from) + Math.min(end, until)) / 2;
    }

    /**
     * The line to scroll to. For a stretch of the path, that is the one which it is on.
     * @param {Spot} spot
     */
    lineOf({line, index}) {
        const {timeline} = this.scene;
        if (line !== timeline.path)
            return line;
        const track = line.lane && index >= 0 && trackOnPath(timeline, line.lane, index);
        const top = track && (track.top || track.group.top);
        return timeline.lines.find((other) => other.top === top) ?? null;
    }

    /**
     * And brings it on the screen.
     * @param {Spot | null} spot
     */
    select(spot) {
        const {timeline} = this.scene;
        Object.assign(this.scene, {selected: spot, stretch: null});
        this.scrollTo = spot && this.lineOf(spot);
        const times = this.selectedTimes();
        if (times)
            this.axis.reveal(...times);
        const details = spot && timeline.packed.details[spot.line.lane?.details[spot.index] ?? -1];
        fill(this.said, !spot ? h('p', {class: 'quiet'}, HELP) : [
            describe(timeline, spot, (lead) => this.follow(lead)),
            sourceOf(this.run, details?.site)]);
        this.changed();
    }

    /**
     * Sums up a stretch of time.
     * @param {[number, number] | null} stretch
     */
    mark(stretch) {
        this.select(null);
        this.scene.stretch = stretch;
        const zoom = () => this.zoomToSelected();
        if (stretch)
            fill(this.said, describeStretch(this.scene.timeline, stretch, zoom));
        this.changed();
    }

    /** @param {number} factor Under 1 zooms in. */
    zoom(factor) {
        this.axis.zoom(factor, this.timeOfInterest());
    }

    zoomToSelected() {
        const times = this.selectedTimes();
        if (this.scene.stretch)
            this.axis.show(...this.scene.stretch);
        else if (times)
            this.axis.frame(...times);
    }

    /**
     * Folds or unfolds a process, and selects it unless a stretch is marked.
     * @param {Group} group
     * @param {boolean} folded
     */
    fold(group, folded) {
        const {stretch} = this.scene;
        group.folded = folded;
        this.scene.hovered = null;
        const line = layOut(this.scene.timeline).lines.find((other) => other.group === group);
        if (stretch)
            this.mark(stretch);
        else
            this.select(line ? {line, index: -1} : null);
    }

    /** @param {boolean} shown */
    showMinor(shown) {
        this.minor.checked = this.scene.timeline.showsMinor = shown;
        this.scene.hovered = null;
        layOut(this.scene.timeline);
        this.select(null);
    }

    /** @param {Track} track */
    uncover(track) {
        if (track.isMinor && !this.scene.timeline.showsMinor)
            this.showMinor(true);
        if (track.group.folded)
            this.fold(track.group, false);
    }

    /** @param {Lane} lane @param {number} index */
    goTo(lane, index) {
        const {timeline} = this.scene;
        if (lane !== timeline.path?.lane)
            this.uncover(lane.track);
        const line = [timeline.path, ...timeline.lines].find((other) => other?.lane === lane);
        this.select(line ? {line, index} : null);
    }

    /** @param {Lead | undefined} lead */
    follow(lead) {
        if (!lead)
            return;
        const {track, lane, time, mayMiss} = lead;
        const index = lane ? pieceNear(lane, time, mayMiss ? 0 : Infinity) : -1;
        checkpoint();
        this.uncover(track);
        const line = this.scene.timeline.lines.find((other) => other.track === track);
        if (lane && index >= 0)
            this.goTo(lane, index);
        else
            this.select(this.sampleAt(track, time) ?? (line ? {line, index} : null));
        this.axis.reveal(time, time);
        this.canvas.focus();
    }

    /**
     * From the selection, or else from the edge of the screen.
     * @param {1 | -1} step
     */
    stepAlongPath(step) {
        const {selected, timeline: {path}} = this.scene;
        if (!path?.lane)
            return;
        const time = this.selectedTimes() ? this.timeOfInterest()
            : step > 0 ? this.axis.from : this.axis.until;
        const from = selected?.line === path && selected.index >= 0 ? selected.index
            : pieceNear(path.lane, time, Infinity) - step;
        this.goTo(path.lane, nextOnPath(path.lane, from, step, this.axis.span));
    }
}
