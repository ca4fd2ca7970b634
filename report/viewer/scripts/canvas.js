// What the pictures on a canvas share.

export const FONT = '12px system-ui, sans-serif';

/**
 * Gives the canvas this size in CSS pixels, sharp on any screen, and empties it.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 */
export function penFor(canvas, width, height) {
    const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
    canvas.width = Math.round(width * devicePixelRatio);
    canvas.height = Math.round(height * devicePixelRatio);
    canvas.style.width = `${width}px`;
    canvas.style.height = `${height}px`;
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = FONT;
    pen.textBaseline = 'middle';
    return pen;
}

/**
 * Calls `paint` when the element's size or the theme changes, and returns a way to ask for it. It
 * is called once a frame at most.
 * @param {Element} element
 * @param {AbortSignal} signal
 * @param {() => void} paint
 */
export function painter(element, signal, paint) {
    let asked = false;
    const ask = () => {
        if (!asked) {
            requestAnimationFrame(() => {
                asked = false;
                if (element.isConnected)
                    paint();
            });
        }
        asked = true;
    };
    const observer = new ResizeObserver(ask);
    observer.observe(element);
    signal.addEventListener('abort', () => observer.disconnect());
    window.addEventListener('themechange', ask, {signal});
    return ask;
}

/**
 * As much of the text as fits.
 * @param {CanvasRenderingContext2D} pen
 * @param {string} text
 * @param {number} x
 * @param {number} y
 * @param {number} width
 */
export function write(pen, text, x, y, width) {
    let shown = text.slice(0, width / 2);
    for (let needed, size = shown.length; (needed = pen.measureText(shown).width) > width;) {
        size = Math.min(size - 1, Math.floor(size * width / needed));
        if (size < 2)
            return;
        shown = `${text.slice(0, size)}…`;
    }
    pen.fillText(shown, x, y);
}
