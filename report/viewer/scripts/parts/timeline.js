// The timeline, with its controls.

import {checkBox, h} from 'scripts/dom.js';
import {dataset} from 'scripts/datasets.js';
import {focusOf} from 'scripts/names.js';
import {legend} from 'scripts/theme.js';
import {Chart} from 'scripts/timeline/chart.js';
import {Finder} from 'scripts/timeline/finder.js';
import {followKeyboard} from 'scripts/timeline/keyboard.js';
import {unpackTimeline} from 'scripts/timeline/model.js';
import {followPointer} from 'scripts/timeline/pointer.js';
import {axisOf, followLink, restoreView} from 'scripts/timeline/view.js';
import {counted} from 'scripts/units.js';

/** @type {Map<Run, Timeline>} */
const timelines = new Map();

/** @param {Chart} chart @param {Finder} finder */
function controls(chart, finder) {
    const {scene, axis} = chart;
    const {groups, arrows, path} = scene.timeline;
    const minor = groups.flatMap(({tracks}) => tracks).filter(
        ({isMinor, thread}) => isMinor && !thread?.isMinor);
    const toggle = (/** @type {'showsArrows' | 'showsPath'} */ name) =>
        checkBox(scene[name], (checked) => {
            scene[name] = checked;
            chart.changed();
        });
    /** @param {string} text @param {string} label @param {() => void} click */
    const button = (text, label, click) =>
        h('button', {'aria-label': label, title: label, click}, text);
    return h('div', {class: 'controls'},
        finder.input, finder.status,
        minor.length > 0 &&
            h('label', {}, chart.minor, ` ${counted(minor.length, 'minor line')}`),
        arrows.length > 0 && h('label', {}, toggle('showsArrows'), ' Arrows'),
        path && h('span', {}, h('label', {}, toggle('showsPath'), ' Critical path'),
            button('◂', 'Back along the path (P)', () => chart.stepAlongPath(-1)), ' ',
            button('▸', 'On along the path (N)', () => chart.stepAlongPath(1))),
        h('span', {},
            button('Sum up', 'Sum up what is on the screen (M)',
                () => chart.mark([axis.from, axis.until])), ' ',
            button('+', 'Zoom in (W)', () => chart.zoom(1 / 2)), ' ',
            button('−', 'Zoom out (S)', () => chart.zoom(2)), ' ',
            button('All', 'Show all (0)', () => axis.showAll())));
}

/** @type {Part} */
export const timeline = {
    id: 'timeline',
    title: 'Timeline',
    datasets: ['timeline'],
    async show(showing) {
        const {run, asked, signal} = showing;
        const focus = await focusOf(run);
        const data =
            timelines.get(run) ?? unpackTimeline(run, await dataset(run.index, 'timeline'), focus);
        timelines.set(run, data);
        if (signal.aborted)
            return null;
        const chart = new Chart(showing, data, axisOf(showing));
        restoreView(chart, asked);
        const finder = new Finder(chart, showing, focus.keys());
        followPointer(chart);
        followKeyboard(chart, signal);
        followLink(finder, showing);
        return h('section', {class: 'card chart'}, controls(chart, finder), chart.scroller,
            legend(data.names.map(({tone}) => tone)), chart.lacking, chart.said);
    },
};
