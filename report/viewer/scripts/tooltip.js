// Details beside the pointer, or beside what has the keyboard's focus.

import {fill, h} from 'scripts/dom.js';

const GAP = 14;
const tooltip = h('div', {id: 'tooltip', role: 'tooltip', hidden: ''});

/** @param {string} title @param {Fact[]} facts */
export function factList(title, facts) {
    return [h('strong', {}, title), h('dl', {}, facts.map(([name, value]) =>
        Boolean(value || value === 0) &&
            h('div', {}, h('dt', {}, name),
                h('dd', {}, value instanceof Node ? value : `${value}`))))];
}

/** @param {number} x @param {number} y @param {Child} content */
export function showTooltip(x, y, content) {
    fill(tooltip, content);
    document.body.append(tooltip);
    tooltip.hidden = false;
    const {offsetWidth: width, offsetHeight: height} = tooltip;
    const left = x + GAP + width < innerWidth ? x + GAP : x - GAP - width;
    const top = y + GAP + height < innerHeight ? y + GAP : y - GAP - height;
    tooltip.style.translate = `${Math.max(0, left)}px ${Math.max(0, top)}px`;
}

export function hideTooltip() {
    tooltip.hidden = true;
}

/** @template {HTMLElement} Item @param {Item} element @param {() => Child} content */
export function withTooltip(element, content) {
    element.addEventListener('pointermove', (event) => showTooltip(event.x, event.y, content()));
    element.addEventListener('focus', () => {
        const box = element.getBoundingClientRect();
        if (element.matches(':focus-visible'))
            showTooltip(box.left, box.bottom - GAP / 2, content());
    });
    element.addEventListener('pointerleave', hideTooltip);
    element.addEventListener('blur', hideTooltip);
    return element;
}

window.addEventListener('keydown', (event) => event.key === 'Escape' && hideTooltip());
