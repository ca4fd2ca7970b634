// The timeline's search box. Enter goes from match to match, the longest first.

import {fill, h, searchBox} from 'scripts/dom.js';
import {search} from 'scripts/timeline/search.js';
import {counted, number} from 'scripts/units.js';

export class Finder {
    /**
     * A link may narrow its search to one process, or to those that the overview is about.
     * @param {import('scripts/timeline/chart.js').Chart} chart
     * @param {Showing} showing
     * @param {Iterable<number>} focus
     */
    constructor(chart, {asked, remember}, focus) {
        const process = asked.get('process');
        this.chart = chart;
        /** @type {ReturnType<typeof search>['found']} */
        this.found = [];
        this.index = -1;
        this.among = process ? new Set(process === 'main' ? focus : [Number(process)]) : null;
        this.status = h('span', {class: 'found', 'aria-live': 'polite'});
        this.widen = () => {
            this.among = null;
            remember({find: this.input.value, process: null});
            this.find();
        };
        this.input = searchBox('Find a name, site or argument', asked.get('find'), this.widen);
        this.input.onkeydown = (event) => {
            if (event.key === 'Escape') {
                event.preventDefault();
                chart.canvas.focus();
            }
            if (event.key !== 'Enter' || this.found.length === 0)
                return;
            const next = event.shiftKey ? Math.max(0, this.index) - 1 : this.index + 1;
            this.goTo((next + this.found.length) % this.found.length);
            chart.zoomToSelected();
        };
        this.find();
    }

    /** @param {string} text */
    say(text) {
        const {groups} = this.chart.scene.timeline;
        const within = groups.filter(({process}) => this.among?.has(process.number));
        const where = within.length === 1 ? within[0].process.title
            : counted(within.length, 'process', 'processes');
        fill(this.status, text, text && this.among && within.length < groups.length && [' ',
            h('button', {title: 'Search all processes', click: this.widen}, `in ${where} ✕`)]);
    }

    find() {
        const {scene} = this.chart;
        const text = this.input.value.trim();
        const result = text ? search(scene.timeline, text, this.among) : null;
        scene.matches = result?.matches ?? null;
        this.found = result?.found ?? [];
        this.index = -1;
        this.say(text && counted(this.found.length, 'match', 'matches') +
            (this.found.length ? '. Enter goes to the longest' : ''));
        this.chart.repaint();
    }

    /** @param {number} index */
    goTo(index) {
        this.index = index;
        this.say(`${number(index + 1)} of ${number(this.found.length)}, by length`);
        this.chart.goTo(this.found[index].lane, this.found[index].index);
    }
}
