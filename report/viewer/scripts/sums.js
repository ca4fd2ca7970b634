// Sums over rows.

/** @param {Row[]} rows @param {(row: Row) => number} figure */
export function sum(rows, figure) {
    return rows.reduce((total, row) => total + figure(row), 0);
}

/** @param {Row[]} rows @param {(row: Row) => number} figure */
export function largest(rows, figure) {
    return rows.reduce((most, row) => Math.max(most, figure(row)), 0);
}

/** @template Item, Key @param {Item[]} rows @param {(row: Item) => Key} keyOf */
export function groupBy(rows, keyOf) {
    /** @type {Map<Key, Item[]>} */
    const groups = new Map();
    for (const row of rows) {
        const group = groups.get(keyOf(row));
        if (group)
            group.push(row);
        else
            groups.set(keyOf(row), [row]);
    }
    return groups;
}

/** @param {number} value @param {number} low @param {number} high */
export function clamp(value, low, high) {
    return Math.max(low, Math.min(high, value));
}
