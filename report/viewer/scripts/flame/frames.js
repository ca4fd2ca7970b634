// Stacks, merged into a tree of frames.

const TRACER = '[calltap]';

export class Frame {
    /** @param {string} name @param {Frame | null} caller */
    constructor(name, caller) {
        this.name = name;
        this.caller = caller;
        /** @type {number} */
        this.depth = caller ? caller.depth + 1 : 0;
        this.total = 0;
        this.self = 0;
        this.before = 0; // the total in the run that this one is compared with
        this.size = 0; // has room for both, so that what is gone can be seen
        /** @type {Map<string, Frame>} */
        this.callees = new Map();
    }

    /** @param {string[]} names @param {number} weight @param {number} before */
    add(names, weight, before) {
        /** @type {Frame} */
        let frame = this;
        for (let depth = 0; depth <= names.length; depth++) {
            if (depth > 0) {
                const name = names[depth - 1];
                const callee = frame.callees.get(name) ?? new Frame(name, frame);
                frame.callees.set(name, callee);
                frame = callee;
            }
            frame.total += weight;
            frame.before += before;
            frame.size += Math.max(weight, before);
        }
        frame.self += weight;
    }

    /** The names from the root, without its own. */
    path() {
        const names = [];
        for (let frame = /** @type {Frame} */ (this); frame.caller; frame = frame.caller)
            names.unshift(frame.name);
        return names;
    }

    /**
     * The outermost frames that have this text in their names, the widest first.
     * @param {string} text In lower case.
     */
    matching(text) {
        const found = [];
        for (let frame, waiting = [...this.callees.values()]; (frame = waiting.pop());) {
            if (frame.name.toLowerCase().includes(text))
                found.push(frame);
            else
                frame.callees.forEach((callee) => waiting.push(callee));
        }
        return found.sort((a, b) => b.size - a.size);
    }
}

/**
 * A function is one frame, whichever of its lines made the call. The tracer's own functions are
 * passed over, and so is the second frame of a function that it wraps. What is left of its own time
 * has one name.
 * @param {string} stack
 * @param {Set<string>} tracer
 */
export function namesOf(stack, tracer) {
    const all = stack.replace(/ \([^();]*:\d+\)(?=;|$)/g, '').split(';');
    /** @type {string[]} */
    const names = [];
    all.forEach((name, i) => {
        const isWrapped = tracer.has(all[i - 1]) && name === names[names.length - 1];
        if (!tracer.has(name) && !isWrapped)
            names.push(name);
    });
    return tracer.has(all[all.length - 1]) ? [...names, TRACER] : names;
}

/**
 * @param {Map<string, number>} stacks Each one's names are joined by `;`.
 * @param {Map<string, number>} before Likewise; empty where nothing is compared.
 * @param {boolean} inverted
 */
export function treeOf(stacks, before, inverted) {
    const root = new Frame('all', null);
    for (const stack of new Set([...stacks.keys(), ...before.keys()])) {
        const names = stack.split(';');
        root.add(inverted ? names.reverse() : names,
            stacks.get(stack) ?? 0, before.get(stack) ?? 0);
    }
    return root;
}
