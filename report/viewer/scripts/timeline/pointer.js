// The timeline under a mouse or a finger.

import {timeOf} from 'scripts/timeline/axis.js';
import {describe} from 'scripts/timeline/details.js';
import {RULER_HEIGHT} from 'scripts/timeline/model.js';
import {hideTooltip, showTooltip} from 'scripts/tooltip.js';

const DRAG_PIXELS = 4;

/** @param {import('scripts/timeline/chart.js').Chart} chart */
export function followPointer(chart) {
    const {canvas, scene, axis, scroller} = chart;
    /** @type {{x: number, y: number, marks: boolean, moved: boolean} | null} */
    let drag = null;

    const hover = (/** @type {PointerEvent | null} */ event) => {
        const spot = event && chart.spotAt(event.offsetX, event.offsetY);
        if (spot?.line !== scene.hovered?.line || spot?.index !== scene.hovered?.index)
            chart.repaint();
        scene.hovered = spot;
        canvas.style.cursor = spot?.line.group ? 'pointer'
            : event && event.offsetY < RULER_HEIGHT ? 'col-resize' : '';
        if (event && spot)
            showTooltip(event.x, event.y, describe(scene.timeline, spot));
        else
            hideTooltip();
    };

    canvas.onpointerdown = ({offsetX: x, offsetY: y, shiftKey, button, pointerId}) => {
        if (button === 0) {
            drag = {x, y, marks: shiftKey || y < RULER_HEIGHT, moved: false};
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
        const spot = chart.spotAt(x, y);
        if (scene.band)
            axis.show(...scene.band);
        else if (drag && !drag.moved && spot?.line.group)
            chart.fold(spot.line.group, !spot.line.group.folded);
        else if (drag && !drag.moved)
            chart.select(spot);
        drag = scene.band = null;
    };
    canvas.onpointercancel = () => {
        drag = scene.band = null;
    };
    canvas.onpointerleave = () => hover(null);
    canvas.ondblclick = () => chart.zoomToSelected();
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
