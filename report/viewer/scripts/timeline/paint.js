// Drawing the timeline: the ruler, the lines on the screen, the arrows and the selection.

import {FONT, penFor, write} from 'scripts/canvas.js';
import {clamp} from 'scripts/sums.js';
import {colours} from 'scripts/theme.js';
import {xOf} from 'scripts/timeline/axis.js';
import {LANE_HEIGHT, RULER_HEIGHT, arrowsOf, depthAt, firstWhere} from 'scripts/timeline/model.js';
import {paintEvents, paintValues} from 'scripts/timeline/paint_lane.js';
import {duration, seconds} from 'scripts/units.js';

/** @typedef {import('scripts/timeline/paint_lane.js').Easel} Easel */

const TICK_SPACING = 90;
const ARROW_INK = 4; // arrows that together span the screen more often than this hide the events
const ARROW_WIDTH = 50; // what each counts for at least, in pixels

/** @param {CanvasRenderingContext2D} pen @param {string} colour */
function hatchingOf(pen, colour) {
    const tile = document.createElement('canvas');
    tile.width = tile.height = 6;
    const small = /** @type {CanvasRenderingContext2D} */ (tile.getContext('2d'));
    small.fillStyle = colour;
    small.globalAlpha = 0.55;
    for (let i = 0; i < 6; i++)
        small.fillRect(i, 5 - i, 2, 1);
    return pen.createPattern(tile, 'repeat') ?? colour;
}

/** @param {Scene} scene */
function ticksOf({from, until, width, gutter}) {
    const least = Math.max(1, (until - from) * TICK_SPACING / (width - gutter));
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * ([1, 2, 5].find((factor) => power * factor >= least) ?? 10);
    const times = [];
    for (let tick = Math.ceil(from / step); tick * step <= until; tick++)
        times.push(tick * step);
    return {step, times};
}

/** @param {Easel} easel */
function paintRuler({pen, scene, colour}) {
    const {step, times} = ticksOf(scene);
    pen.fillStyle = colour('card');
    pen.fillRect(0, 0, scene.width, RULER_HEIGHT);
    pen.fillStyle = colour('line');
    pen.fillRect(0, RULER_HEIGHT - 1, scene.width, 1);
    pen.fillRect(scene.gutter - 1, 0, 1, scene.height);
    pen.fillStyle = colour('quiet');
    write(pen, `${duration(scene.until - scene.from)} across`, 8, 12, scene.gutter - 12);
    for (const time of times) {
        const x = Math.round(xOf(scene, time));
        pen.fillRect(x, RULER_HEIGHT - 7, 1, 6);
        const label = `${seconds(time, step)} s`;
        if (x + 4 + pen.measureText(label).width <= scene.width)
            pen.fillText(label, x + 4, 12);
    }
}

/**
 * @param {Easel} easel
 * @param {{start: number, end: number}} life
 * @param {number} middle
 * @param {number} thickness
 */
function paintLife({pen, scene, colour}, {start, end}, middle, thickness) {
    const [left, right] = [start, end].map((time) =>
        clamp(xOf(scene, time), scene.gutter, scene.width));
    pen.fillStyle = colour('life');
    if (start <= scene.until && end >= scene.from)
        pen.fillRect(left, middle - thickness / 2, Math.max(1, right - left), thickness);
}

/**
 * Returns the count of merged events.
 * @param {Easel} easel
 * @param {Line} line
 */
function paintLine(easel, line) {
    const {pen, scene, colour} = easel;
    const {top, height, label, group, track, lane} = line;
    if (!track) {
        pen.fillStyle = colour(group ? 'stripe' : 'line');
        pen.fillRect(0, top, scene.width, height - 1);
        pen.fillStyle = colour('text');
        pen.font = `600 ${FONT}`;
        write(pen, group ? `${group.folded ? '▸' : '▾'} ${label}` : label, 8, top + height / 2,
            (group ? scene.gutter : scene.width) - 14);
        pen.font = FONT;
        if (group)
            paintLife(easel, group.process, top + height / 2, 4);
        return 0;
    }
    pen.fillStyle = colour(lane ? 'text' : 'quiet');
    write(pen, label, 22, top + LANE_HEIGHT / 2 + 1, scene.gutter - 28);
    if (track.kind === 'thread' && label)
        paintLife(easel, track, top + height / 2, 2);
    if (!lane)
        return 0;
    return (track.kind === 'counter' ? paintValues : paintEvents)(easel, lane, line);
}

/** @param {Easel} easel @param {Arrow} arrow */
function paintArrow({pen, scene}, {from, start, to, end}) {
    const [x0, x1] = [xOf(scene, start), xOf(scene, end)];
    const y0 = from.top + (depthAt(from, start) + 0.5) * LANE_HEIGHT;
    const y1 = to.top + (depthAt(to, end) + 0.5) * LANE_HEIGHT;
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
 * Returns how many cross the screen, and how many of those it drew.
 * @param {Easel} easel
 */
function paintArrows(easel) {
    const {pen, scene, colour} = easel;
    const isOpen = (/** @type {Arrow} */ arrow) => !isNaN(arrow.from.top + arrow.to.top);
    const crossing = !scene.showsArrows ? [] : scene.timeline.arrows.filter((arrow) =>
        Math.max(arrow.start, arrow.end) >= scene.from &&
        Math.min(arrow.start, arrow.end) <= scene.until &&
        Math.max(arrow.from.top, arrow.to.top) + LANE_HEIGHT >= scene.scroll &&
        Math.min(arrow.from.top, arrow.to.top) <= scene.scroll + scene.height);
    const ink = crossing.reduce((all, {start, end}) =>
        all + clamp(xOf(scene, end) - xOf(scene, start), ARROW_WIDTH, scene.width), 0);
    const share = 2 ** Math.ceil(Math.log2(ARROW_INK * scene.width / ink));
    const drawn = crossing.filter((arrow) => lotOf(arrow) < share);
    pen.strokeStyle = pen.fillStyle = colour('text');
    pen.globalAlpha = share < 2 ? 0.35 : 0.6;
    drawn.forEach((arrow) => paintArrow(easel, arrow));
    pen.globalAlpha = 1;
    pen.lineWidth = 1.5;
    for (const spot of [scene.selected, scene.hovered]) {
        arrowsOf(scene.timeline, spot).filter(isOpen).slice(0, 200).forEach(
            (arrow) => paintArrow(easel, arrow));
    }
    return {crossing: crossing.length, drawn: drawn.length};
}

/** @param {Easel} easel @param {Spot | null} spot @param {number} thickness */
function paintOutline({pen, scene, colour}, spot, thickness) {
    const lane = spot?.line.lane;
    if (!spot || !lane || spot.index < 0)
        return;
    const [left, right] = [lane.starts, lane.ends].map((times) =>
        clamp(xOf(scene, times[spot.index]), 0, scene.width + 9));
    pen.strokeStyle = colour('text');
    pen.lineWidth = thickness;
    pen.strokeRect(left - 1, spot.line.top, Math.max(1, right - left) + 1, spot.line.height);
}

/**
 * Returns what it could not show in full.
 * @param {HTMLCanvasElement} canvas
 * @param {Scene} scene
 */
export function paintScene(canvas, scene) {
    const {timeline: {lines}, scroll, width, height, gutter, selected, band} = scene;
    const pen = penFor(canvas, width, height);
    const colour = colours();
    const easel = {pen, scene, colour, hatching: hatchingOf(pen, colour('card'))};
    let [merged, resolution] = [0, 0];
    pen.fillStyle = colour('stripe');
    for (const time of ticksOf(scene).times)
        pen.fillRect(Math.round(xOf(scene, time)), 0, 1, height);
    pen.save();
    pen.translate(0, -scroll);
    const first = firstWhere(lines.length, (i) => lines[i].top + lines[i].height > scroll);
    for (let i = first; i < lines.length && lines[i].top < scroll + height; i++) {
        const count = paintLine(easel, lines[i]);
        merged += count;
        resolution = Math.max(resolution, count && (lines[i].lane?.resolution ?? 0));
    }
    pen.fillStyle = colour('focus');
    if (selected)
        pen.fillRect(0, selected.line.top, 4, selected.line.height - 1);
    pen.beginPath();
    pen.rect(gutter, scroll, width, height);
    pen.clip();
    paintOutline(easel, scene.hovered, 1);
    paintOutline(easel, selected, 2);
    pen.lineWidth = 1;
    const arrows = paintArrows(easel);
    pen.restore();
    paintRuler(easel);
    if (band) {
        pen.globalAlpha = 0.2;
        pen.fillStyle = colour('focus');
        pen.fillRect(xOf(scene, band[0]), 0, xOf(scene, band[1]) - xOf(scene, band[0]), height);
    }
    return {merged, resolution, ...arrows};
}
