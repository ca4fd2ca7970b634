// Drawing what crosses from line to line: the arrows, and the critical path.

import {clamp} from 'scripts/sums.js';
import {xOf} from 'scripts/timeline/axis.js';
import {LANE_HEIGHT, arrowsOf, depthAt, firstAfter} from 'scripts/timeline/model.js';
import {trackOnPath} from 'scripts/timeline/path.js';

/** @typedef {import('scripts/timeline/paint_lane.js').Easel} Easel */

const ARROW_INK = 4; // arrows that together span the screen more often than this hide the events
const ARROW_WIDTH = 50; // what each counts for at least, in pixels
const FEW_ARROWS = 40; // so many are always drawn
const MAX_PASSING = 2000; // likewise, of those that have no end on the screen
const REACH_PIXELS = 4;
const CROSSING_GAP = 8; // in pixels, between the path's crossings that are drawn
const FEW_CROSSINGS = 40; // more are faint, or they would hide the events

/** @param {Scene} scene @param {Arrow} arrow */
function cornersOf(scene, {from, start, to, end}) {
    return [xOf(scene, start), from.top + (depthAt(from, start) + 0.5) * LANE_HEIGHT,
        xOf(scene, end), to.top + (depthAt(to, end) + 0.5) * LANE_HEIGHT];
}

/**
 * The nearest that passes a point of the picture, and whether the point is on its first half.
 * @param {Scene} scene
 * @param {Arrow[]} arrows
 * @param {number} x
 * @param {number} y
 */
export function arrowAt(scene, arrows, x, y) {
    return arrows.map((arrow) => {
        const [x0, y0, x1, y1] = cornersOf(scene, arrow);
        const [dx, dy] = [x1 - x0, y1 - y0];
        const along = clamp(((x - x0) * dx + (y - y0) * dy) / (dx * dx + dy * dy || 1), 0, 1);
        return {arrow, along, distance: Math.hypot(x0 + along * dx - x, y0 + along * dy - y)};
    }).filter(({distance}) => distance <= REACH_PIXELS).sort((a, b) => a.distance - b.distance)[0];
}

/** @param {Easel} easel @param {Arrow} arrow */
function paintArrow({pen, scene}, arrow) {
    const [x0, y0, x1, y1] = cornersOf(scene, arrow);
    const angle = Math.atan2(y1 - y0, x1 - x0);
    // A canvas cannot draw a line that runs on for billions of pixels.
    const ends = [x0, x1].map((x) => clamp(x, 0, scene.width + 1));
    pen.beginPath();
    ends.forEach((x, i) => pen.lineTo(x, y0 + (y1 - y0) * (x1 === x0 ? i : (x - x0) / (x1 - x0))));
    pen.stroke();
    pen.beginPath();
    pen.moveTo(x1, y1);
    for (const turn of [-0.4, 0.4])
        pen.lineTo(x1 - 7 * Math.cos(angle + turn), y1 - 7 * Math.sin(angle + turn));
    pen.fill();
}

/**
 * A choice that does not change as the picture pans.
 * @param {Arrow} arrow
 */
function lotOf(arrow) {
    return (Math.imul(arrow.start % 2 ** 31, 2654435761) >>> 0) / 2 ** 32;
}

/**
 * Returns how many cross the screen, and whether zooming in would show more of them.
 * @param {Easel} easel
 */
export function paintArrows(easel) {
    const {pen, scene, colour} = easel;
    const isOpen = (/** @type {Arrow} */ arrow) => !isNaN(arrow.from.top + arrow.to.top);
    const crossing = !scene.showsArrows ? [] : scene.timeline.arrows.filter((arrow) =>
        Math.max(arrow.start, arrow.end) >= scene.from &&
        Math.min(arrow.start, arrow.end) <= scene.until &&
        Math.max(arrow.from.top, arrow.to.top) + LANE_HEIGHT >= scene.scroll &&
        Math.min(arrow.from.top, arrow.to.top) <= scene.scroll + scene.height);
    const endsHere = (/** @type {Arrow} */ {start, end}) =>
        [start, end].some((time) => time >= scene.from && time <= scene.until);
    const ink = crossing.reduce((all, {start, end}) =>
        all + clamp(xOf(scene, end) - xOf(scene, start), ARROW_WIDTH, scene.width), 0);
    const share = 2 ** Math.ceil(Math.log2(ARROW_INK * scene.width / ink));
    const areFew = crossing.filter(endsHere).length <= FEW_ARROWS;
    scene.drawnArrows = crossing.filter((arrow) => lotOf(arrow) < share ||
        (areFew && (crossing.length <= MAX_PASSING || endsHere(arrow))));
    pen.strokeStyle = pen.fillStyle = colour('text');
    for (const arrow of scene.drawnArrows) {
        pen.globalAlpha = share >= 2 ? 0.6 : endsHere(arrow) ? 0.35 : 0.1;
        paintArrow(easel, arrow);
    }
    pen.globalAlpha = 1;
    pen.lineWidth = 1.5;
    for (const spot of [scene.selected, scene.hovered]) {
        arrowsOf(scene.timeline, spot).filter(isOpen).slice(0, 200).forEach(
            (arrow) => paintArrow(easel, arrow));
    }
    return {crossing: crossing.length, drawn: scene.drawnArrows.length, zoomHelps: !areFew};
}

/**
 * Under the events that it runs through, and on a process's heading where those are hidden.
 * @param {Easel} easel
 * @param {Lane} path
 */
export function paintPath({pen, scene, colour}, path) {
    const {timeline, selected} = scene;
    const x = (/** @type {number} */ time) => xOf(scene, clamp(time, scene.from, scene.until));
    /** @type {Map<number, number>} */
    const paintedUntil = new Map();
    const crossings = new Path2D();
    let [lastY, crossedAt, crossed] = [NaN, -Infinity, 0];
    pen.fillStyle = colour('path');
    const first = Math.max(0, firstAfter(path, scene.from) - 1);
    for (let i = first; i < path.size && path.starts[i] <= scene.until; i++) {
        const track = trackOnPath(timeline, path, i);
        const y = (track?.top || track?.group.top || NaN) + LANE_HEIGHT - 3;
        const [left, right] = [Math.floor(x(path.starts[i])), Math.ceil(x(path.ends[i]))];
        if (right > (paintedUntil.get(y) ?? 0))
            pen.fillRect(left, y, right - left, 3);
        paintedUntil.set(y, right);
        if (Math.abs(y - lastY) > 0 && left >= crossedAt + CROSSING_GAP) {
            crossings.rect(left, Math.min(y, lastY), 1.5, Math.abs(y - lastY) + 3);
            crossedAt = left;
            crossed++;
        }
        if (selected?.line.lane === path && selected.index === i) {
            pen.strokeStyle = colour('path');
            pen.lineWidth = 2;
            pen.strokeRect(left, y - LANE_HEIGHT + 3, right - left, LANE_HEIGHT);
        }
        lastY = y;
    }
    pen.globalAlpha = crossed > FEW_CROSSINGS ? 0.2 : 1;
    pen.fill(crossings);
    pen.globalAlpha = 1;
}
