// The timeline, with its controls.

import {checkBox, h, searchBox} from 'scripts/dom.js';
import {dataset, rowsOf} from 'scripts/datasets.js';
import {legend} from 'scripts/theme.js';
import {Axis} from 'scripts/timeline/axis.js';
import {Chart} from 'scripts/timeline/chart.js';
import {followKeyboard} from 'scripts/timeline/keyboard.js';
import {unpackTimeline} from 'scripts/timeline/model.js';
import {followPointer} from 'scripts/timeline/pointer.js';
import {listMatches, matchesOf} from 'scripts/timeline/search.js';
import {counted, number} from 'scripts/units.js';

// These two last while other parts are shown, and the zoom and the folding with them.
/** @type {Axis | undefined} */
let sharedAxis;
/** @type {Map<Run, Timeline>} */
const timelines = new Map();

/** Enter goes from match to match, the longest first. */
class Finder {
    /** @param {Chart} chart */
    constructor(chart) {
        this.chart = chart;
        /** @type {ReturnType<typeof listMatches>} */
        this.found = [];
        this.index = -1;
        this.status = h('span', {class: 'found', 'aria-live': 'polite'});
        this.input = searchBox('Find a name, site or argument', (text) => this.find(text));
        this.input.onkeydown = (event) => {
            if (event.key !== 'Enter' || this.found.length === 0)
                return;
            const next = event.shiftKey ? Math.max(0, this.index) - 1 : this.index + 1;
            this.goTo((next + this.found.length) % this.found.length);
            chart.zoomToSelected();
        };
    }

    /** @param {string} text In lower case. */
    find(text) {
        const {scene} = this.chart;
        scene.matches = text ? matchesOf(scene.timeline, text) : null;
        this.found = scene.matches ? listMatches(scene.timeline, scene.matches) : [];
        this.index = -1;
        this.status.textContent = text && counted(this.found.length, 'match', 'matches') +
            (this.found.length ? '. Enter goes to the longest' : '');
        this.chart.repaint();
    }

    /** @param {number} index */
    goTo(index) {
        this.index = index;
        this.status.textContent = `${number(index + 1)} of ${number(this.found.length)}, by length`;
        this.chart.goTo(this.found[index].lane, this.found[index].index);
    }
}

/**
 * Shows what a link names.
 * @param {URLSearchParams} asked
 * @param {Finder} finder
 */
function followLink(asked, finder) {
    const {chart} = finder;
    const group = chart.scene.timeline.groups.find(
        ({process}) => String(process.number) === asked.get('process'));
    finder.input.value = asked.get('find') ?? '';
    finder.find(finder.input.value.toLowerCase());
    if (group || finder.input.value)
        chart.axis.showAll();
    const index = finder.found.findIndex(({lane}) => !group || lane.track.owner === group.process);
    if (index >= 0)
        finder.goTo(index);
    else if (group)
        chart.fold(group, false);
}

/** @type {Part} */
export const timeline = {
    id: 'timeline',
    title: 'Timeline',
    datasets: ['timeline'],
    async show(showing) {
        const {run, runs, asked} = showing;
        const focus = new Set((await rowsOf(run, 'time')).map((row) => row.process));
        const data =
            timelines.get(run) ?? unpackTimeline(run, await dataset(run.index, 'timeline'), focus);
        const minor = data.groups.flatMap(({tracks}) => tracks).filter(({isMinor}) => isMinor);
        const axis = sharedAxis = sharedAxis ?? new Axis(runs);
        const chart = new Chart(showing, data, axis);
        const finder = new Finder(chart);
        timelines.set(run, data);
        followPointer(chart);
        followKeyboard(chart, finder.input);
        followLink(asked, finder);
        const arrows = checkBox(true, (checked) => {
            chart.scene.showsArrows = checked;
            chart.repaint();
        });
        return h('section', {class: 'card chart'},
            h('div', {class: 'controls'},
                finder.input, finder.status,
                minor.length > 0 &&
                    h('label', {}, chart.minor, ` ${counted(minor.length, 'minor thread')}`),
                data.arrows.length > 0 && h('label', {}, arrows, ' Arrows'),
                h('button', {'aria-label': 'Zoom in', click: () => axis.zoom(1 / 2)}, '+'),
                h('button', {'aria-label': 'Zoom out', click: () => axis.zoom(2)}, '−'),
                h('button', {click: () => axis.showAll()}, 'All')),
            chart.scroller, legend(data.names.map(({tone}) => tone)), chart.lacking, chart.said);
    },
};
