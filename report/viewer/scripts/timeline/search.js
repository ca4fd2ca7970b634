// Finding events by their name, site or arguments.

/**
 * @param {Timeline} timeline
 * @param {string} text In lower case.
 * @returns {Matches}
 */
export function matchesOf(timeline, text) {
    const has = (/** @type {Cell} */ value) => String(value).toLowerCase().includes(text);
    return {
        names: Uint8Array.from(timeline.names, ({name}) => Number(has(name))),
        details: Uint8Array.from(timeline.packed.details,
            (details) => Number(Object.values(details).some(has))),
    };
}

/**
 * A block is known only by its longest event.
 * @param {Matches} matches
 * @param {Lane} lane
 * @param {number} i
 */
export function isMatch({names, details}, lane, i) {
    return names[lane.names[i]] === 1 || (lane.details[i] >= 0 && details[lane.details[i]] === 1);
}

/**
 * The longest first.
 * @param {Timeline} timeline
 * @param {Matches} matches
 */
export function listMatches(timeline, matches) {
    const found = [];
    for (const lane of timeline.lanes) {
        for (let index = 0; index < lane.names.length; index++) {
            if (isMatch(matches, lane, index))
                found.push({lane, index, length: lane.longest[index]});
        }
    }
    return found.sort((a, b) => b.length - a.length);
}
