// Making elements. Strings become text nodes, so nothing from the program is ever markup.

/** @param {Child} child @returns {(Node | string)[]} */
function flatten(child) {
    if (Array.isArray(child))
        return child.flatMap(flatten);
    return child ? [child] : [];
}

/** @param {Element} parent @param {Child[]} children */
export function fill(parent, ...children) {
    parent.replaceChildren();
    for (const child of flatten(children))
        parent.append(child);
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | number | null | undefined | ((event: any) => void)>} attributes
 *     A function is a listener for the event of that name.
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
    const element = document.createElement(tag);
    for (const [name, value] of Object.entries(attributes)) {
        if (typeof value === 'function')
            element.addEventListener(name, value);
        else if (value !== null && value !== undefined)
            element.setAttribute(name, String(value));
    }
    fill(element, children);
    return element;
}

/** @param {string} title @param {Child} aside @param {Child[]} children */
export function card(title, aside, ...children) {
    return h('section', {class: 'card'},
        h('header', {}, h('h2', {}, title), h('div', {class: 'aside'}, aside)), children);
}

/** @param {string} part @param {Record<string, Cell | undefined>} [asked] */
export function address(part, asked = {}) {
    const known = Object.entries(asked).filter(([, value]) => (value ?? null) !== null);
    const query = new URLSearchParams(known.map(([name, value]) => [name, String(value)]));
    return known.length ? `#${part}?${query}` : `#${part}`;
}

/** @param {string} text @param {string} part @param {Record<string, Cell | undefined>} [asked] */
export function link(text, part, asked) {
    return h('a', {href: address(part, asked)}, text);
}

/** @param {string} table */
export function tableLink(table) {
    return link(`Table: ${table}`, 'tables', {table});
}

/**
 * A choice, unless there is only one thing to choose.
 * @param {string} label
 * @param {string[]} names
 * @param {number} first
 * @param {(index: number) => void} chosen
 */
export function chooser(label, names, first, chosen) {
    /** @type {HTMLSelectElement} */
    const select = h('select', {change: () => chosen(select.selectedIndex)},
        names.map((name, i) => h('option', {selected: i === first ? '' : null}, name)));
    return names.length > 1 && h('label', {}, `${label} `, select);
}

/**
 * @param {string} label
 * @param {string | null} value
 * @param {(text: string) => void} changed
 */
export function searchBox(label, value, changed) {
    /** @type {HTMLInputElement} */
    const input = h('input', {type: 'search', placeholder: label, 'aria-label': label, value,
        spellcheck: 'false', input: () => changed(input.value)});
    return input;
}

/**
 * Whether a key is no shortcut of the page's.
 * @param {KeyboardEvent} event
 */
export function isSpokenFor({target, ctrlKey, metaKey, altKey}) {
    return ctrlKey || metaKey || altKey ||
        (target instanceof Element && target.matches('input[type=search], select'));
}

/** @param {boolean} checked @param {(checked: boolean) => void} changed */
export function checkBox(checked, changed) {
    return h('input', {type: 'checkbox', checked: checked ? '' : null,
        change: (event) => changed(event.target.checked)});
}
