// The timeline under a mouse or a finger.

import {checkpoint} from 'scripts/address.js';
import {timeOf} from 'scripts/timeline/axis.js';
import {describe} from 'scripts/timeline/details.js';
import {arrowLead} from 'scripts/timeline/leads.js';
import {RULER_HEIGHT, arrowsOf} from 'scripts/timeline/model.js';
import {arrowAt} from 'scripts/timeline/paint_links.js';
import {factList, hideTooltip, showTooltip} from 'scripts/tooltip.js';

const DRAG_PIXELS = 4;

/** @typedef {import('scripts/timeline/chart.js').Chart} Chart */

/**
 * Where a click on an arrow leads: away from the selected event, or else to the further end.
 * Calls and commands come before the arrows that cross them, but for the selected event's.
 * @param {Chart} chart
 * @param {number} x
 * @param {number} y
 */
function leadAt(chart, x, y) {
    const {scene} = chart;
    const {selected, scroll} = scene;
    const spot = chart.spotAt(x, y);
    if (x < scene.gutter || y < RULER_HEIGHT || spot?.line === scene.timeline.path ||
            (spot && spot.line === selected?.line))
        return undefined;
    const own = arrowAt(scene, arrowsOf(scene.timeline, selected), x, y + scroll);
    if (own)
        return arrowLead(own.arrow, own.arrow.from === selected?.line.track);
    const isFree = !spot?.line.track || spot.line.track.thread;
    const other = isFree && arrowAt(scene, scene.drawnArrows, x, y + scroll);
    return other ? arrowLead(other.arrow, other.along < 0.5) : undefined;
}

/** @param {Chart} chart @param {number} x @param {number} y */
function click(chart, x, y) {
    const [lead, spot] = [leadAt(chart, x, y), chart.spotAt(x, y)];
    if (lead)
        chart.follow(lead);
    else if (spot?.line.group)
        chart.fold(spot.line.group, !spot.line.group.folded);
    else
        chart.select(spot);
}

/** @param {Chart} chart */
export function followPointer(chart) {
    const {canvas, scene, axis, scroller} = chart;
    /** @type {{x: number, y: number, marks: boolean, sums: boolean, moved: boolean} | null} */
    let drag = null;

    const hover = (/** @type {PointerEvent | null} */ event) => {
        const lead = event && leadAt(chart, event.offsetX, event.offsetY);
        const spot = event && !lead ? chart.spotAt(event.offsetX, event.offsetY) : null;
        if (spot?.line !== scene.hovered?.line || spot?.index !== scene.hovered?.index)
            chart.repaint();
        scene.hovered = spot;
        canvas.style.cursor = lead || spot?.line.group ? 'pointer'
            : event && event.offsetY < RULER_HEIGHT ? 'col-resize' : '';
        if (event && lead)
            showTooltip(event.x, event.y, factList('Click to follow', [[lead.label, lead.text]]));
        else if (event && spot)
            showTooltip(event.x, event.y, describe(scene.timeline, spot));
        else
            hideTooltip();
    };

    canvas.onpointerdown = ({offsetX: x, offsetY: y, shiftKey, button, pointerId}) => {
        if (button === 0) {
            drag = {x, y, marks: shiftKey || y < RULER_HEIGHT, sums: shiftKey, moved: false};
            canvas.setPointerCapture(pointerId);
        }
    };
    canvas.onpointermove = (event) => {
        const {offsetX: x, offsetY: y} = event;
        if (drag && Math.hypot(x - drag.x, y - drag.y) > DRAG_PIXELS)
            drag.moved = true;
        hover(drag?.moved ? null : event);
        if (drag?.moved && drag.marks) {
            scene.band = [timeOf(scene, Math.min(drag.x, x)), timeOf(scene, Math.max(drag.x, x))];
            chart.repaint();
        } else if (drag?.moved) {
            axis.pan((drag.x - x) / (scene.width - scene.gutter));
            scroller.scrollTop += drag.y - y;
            Object.assign(drag, {x, y});
        }
    };
    canvas.onpointerup = ({offsetX: x, offsetY: y}) => {
        if (scene.band && drag?.sums) {
            chart.mark(scene.band);
        } else if (scene.band) {
            checkpoint();
            axis.show(...scene.band);
        } else if (drag && !drag.moved) {
            click(chart, x, y);
        }
        drag = scene.band = null;
    };
    canvas.onpointercancel = () => {
        drag = scene.band = null;
    };
    canvas.onpointerleave = () => hover(null);
    canvas.ondblclick = () => {
        checkpoint();
        chart.zoomToSelected();
    };
    canvas.addEventListener('wheel', (event) => {
        const sideways = event.shiftKey ? event.deltaX + event.deltaY : event.deltaX;
        const time = timeOf(scene, Math.max(scene.gutter, event.offsetX));
        hover(null);
        if (event.ctrlKey || event.metaKey)
            axis.zoom(2 ** (event.deltaY / 200), time);
        else if (event.shiftKey || Math.abs(sideways) > Math.abs(event.deltaY))
            axis.pan(sideways / scene.width);
        else
            return;
        event.preventDefault();
    }, {passive: false});
}
