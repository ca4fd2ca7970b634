// Drawing one lane: its events, or its counter's values.

import {write} from 'scripts/canvas.js';
import {xOf} from 'scripts/timeline/axis.js';
import {firstAfter} from 'scripts/timeline/model.js';
import {isMatch} from 'scripts/timeline/search.js';
import {counted, reading} from 'scripts/units.js';

/**
 * @typedef {{pen: CanvasRenderingContext2D, scene: Scene, hatching: CanvasPattern | string,
 *     colour: (name: string, shade?: number) => string}} Easel
 */

const FAINTEST = 0.4; // so that a short event can still be seen
const DIMMED = 0.15;
const LABEL_WIDTH = 34;

/** @param {Easel} easel @param {Lane} lane @param {number} i @param {number} strength */
function choosePaint({pen, scene, colour}, lane, i, strength) {
    const dimmed = scene.matches && !isMatch(scene.matches, lane, i);
    const {tone, shade} = scene.timeline.names[lane.names[i]];
    pen.fillStyle = colour(tone, shade);
    pen.globalAlpha = dimmed ? DIMMED : scene.matches ? 1 : FAINTEST + (1 - FAINTEST) * strength;
    return dimmed;
}

/**
 * A piece that is wide enough to have a box of its own.
 * @param {Easel} easel
 * @param {Lane} lane
 * @param {number} i
 * @param {number} left
 * @param {number} width
 * @param {Line} line
 */
function paintBox(easel, lane, i, left, width, {top, height}) {
    const {pen, scene, colour} = easel;
    const {name} = scene.timeline.names[lane.names[i]];
    const merged = lane.counts[i] > 1;
    const dimmed = choosePaint(easel, lane, i, lane.busy[i] / (lane.ends[i] - lane.starts[i]));
    const shown = width > 4 ? width - 1 : width;
    pen.fillRect(left, top + 1, shown, height - 2);
    pen.globalAlpha = dimmed ? FAINTEST : 1;
    if (merged) {
        pen.fillStyle = easel.hatching;
        pen.fillRect(left, top + 1, shown, height - 2);
    }
    pen.fillStyle = colour(dimmed || merged ? 'text' : 'ink');
    if (width > LABEL_WIDTH) {
        write(pen, merged ? `${counted(lane.counts[i], 'event')} merged` : name, left + 4,
            top + height / 2 + 0.5, width - 8);
    }
}

/**
 * Pieces narrower than a pixel share its column, which is the stronger the more of it they fill.
 * Returns the count of the events that are on the screen only as parts of blocks.
 * @param {Easel} easel
 * @param {Lane} lane
 * @param {Line} line
 */
export function paintEvents(easel, lane, line) {
    const {pen, scene, colour} = easel;
    const {from, until, gutter, matches} = scene;
    const {starts, ends, counts, busy} = lane;
    const scale = (scene.width - gutter) / (until - from);
    const blocks = new Path2D();
    let [column, filled, best, bestWeight, merged, markedUntil] = [-1, 0, -1, -1, 0, -1];
    const endColumn = () => {
        if (best >= 0) {
            choosePaint(easel, lane, best, Math.min(1, filled * scale));
            pen.fillRect(column, line.top + 1, 1, line.height - 2);
        }
        [filled, best, bestWeight] = [0, -1, -1];
    };
    for (let i = firstAfter(lane, from); i < lane.size && starts[i] <= until; i++) {
        const left = gutter + Math.max(0, starts[i] - from) * scale;
        const right = gutter + (Math.min(ends[i], until) - from) * scale;
        if (counts[i] > 1) {
            merged += counts[i];
            if (right > markedUntil) {
                const start = Math.max(markedUntil, Math.floor(left));
                markedUntil = Math.floor(right) + 1;
                blocks.rect(start, line.top + line.height - 2, markedUntil - start, 2);
            }
        }
        if (right - left >= 1) {
            endColumn();
            paintBox(easel, lane, i, left, right - left, line);
            continue;
        }
        if (Math.floor(left) !== column) {
            endColumn();
            column = Math.floor(left);
        }
        const weight = matches && isMatch(matches, lane, i) ? Infinity : busy[i];
        filled += busy[i];
        if (weight > bestWeight) {
            best = i;
            bestWeight = weight;
        }
    }
    endColumn();
    pen.globalAlpha = 1;
    pen.fillStyle = colour('quiet');
    pen.fill(blocks);
    return merged;
}

/**
 * The scale is that of the values on the screen, and has zero.
 * @param {Easel} easel
 * @param {Lane} lane
 * @param {Line} line
 */
export function paintValues({pen, scene, colour}, lane, {top, height}) {
    const first = Math.max(0, firstAfter(lane, scene.from) - 1);
    let [last, low, high, merged] = [first, 0, 0, 0];
    for (; last < lane.size && lane.starts[last] <= scene.until; last++) {
        low = Math.min(low, lane.lows[last]);
        high = Math.max(high, lane.highs[last]);
        merged += lane.counts[last] > 1 ? lane.counts[last] : 0;
    }
    const x = (/** @type {number} */ time) =>
        xOf(scene, Math.max(scene.from, Math.min(scene.until, time)));
    const y = (/** @type {number} */ value) =>
        top + height - 2 - (height - 5) * (value - low) / (high - low || 1);
    const endOf = (/** @type {number} */ i) => lane.track.hasIntervals ? lane.ends[i]
        : lane.starts[i + 1] ?? Math.max(lane.track.owner.end, lane.ends[i]);
    const [area, curve] = [new Path2D(), new Path2D()];
    for (let i = first, right = -Infinity; i < last;) {
        const left = x(lane.starts[i]);
        let [least, most] = [Infinity, -Infinity];
        if (left > right + 1)
            curve.moveTo(left, y(lane.values[i]));
        for (; i < last && x(lane.starts[i]) < left + 0.5; i++) {
            least = Math.min(least, lane.lows[i]);
            most = Math.max(most, lane.highs[i]);
        }
        for (const value of [most, least, lane.values[i - 1]])
            curve.lineTo(left, y(value));
        right = x(endOf(i - 1));
        curve.lineTo(right, y(lane.values[i - 1]));
        area.rect(left, y(0), right - left, y(lane.values[i - 1]) - y(0));
    }
    pen.strokeStyle = pen.fillStyle = colour('heat');
    pen.stroke(curve);
    pen.globalAlpha = 0.2;
    pen.fill(area);
    pen.globalAlpha = 1;
    pen.fillStyle = colour('quiet');
    if (last > first) {
        write(pen, [low, high].map((value) => reading(lane.track.name, value)).join(' to '), 22,
            top + 27, scene.gutter - 28);
    }
    return merged;
}
