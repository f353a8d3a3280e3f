// Builds the page's elements. A string always becomes a text node, so names cannot become markup.

export const byId = (id) => document.getElementById(id);

function fill(node, parts) {
    for (const part of parts.flat(Infinity)) {
        if (typeof part === "string" || part?.nodeType) {
            node.append(part);
        } else if (part) {
            for (const [name, value] of Object.entries(part)) {
                if (typeof value === "function") {
                    node.addEventListener(name, value);
                } else {
                    node.setAttribute(name, value);
                }
            }
        }
    }
    return node;
}

/** element("p.note", {title: "...", click() {}}, "text", [children]). Falsy parts are skipped. */
export function element(selector, ...parts) {
    const [tag, ...classes] = selector.split(".");
    const node = document.createElement(tag);
    node.classList.add(...classes);
    return fill(node, parts);
}

export function shape(tag, ...parts) {
    return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), parts);
}

export function replace(node, ...parts) {
    node.replaceChildren();
    return fill(node, parts);
}

export const card = (title, ...parts) => element("div.card", element("h2", title), parts);

/** A part of the page with an entry in its menu. */
export function section(id, title, ...parts) {
    return element("section", {id, "data-title": title}, parts);
}

/** `pairs` holds [label, value]; falsy ones are skipped. */
export function facts(pairs) {
    return element(
        "dl.facts",
        pairs
            .filter(Boolean)
            .map(([label, value, title]) => [
                element("dt", label, title && {title}),
                element("dd", value),
            ]),
    );
}

export const headedTable = (headings, rows) =>
    element("table", element("thead", element("tr", headings)), element("tbody", rows));

export const swatch = (colour) => element("i.swatch", {style: `background: var(--${colour})`});

export function legend(entries) {
    return entries.map(([colour, label]) => element("span", swatch(colour), label));
}

/** `parts` holds [colour, fraction of the whole width]. */
export function stackedBar(parts) {
    return element(
        "div.stack",
        parts.map(([colour, fraction]) =>
            element("i", {
                style: `background: var(--${colour}); width: ${100 * Math.max(0, fraction || 0)}%`,
            }),
        ),
    );
}

/** A line must not break inside a word, such as after an option's dashes. */
export function commandWords(text) {
    return text.split(/( )/).map((word) => (word === " " ? word : element("span", word)));
}

/** A line for the shell, with a button that copies it. */
export function commandLine(text) {
    const code = element("code", commandWords(text));
    const button = element("button.quiet", "Copy", {
        async click() {
            window.getSelection().selectAllChildren(code);
            try {
                await navigator.clipboard.writeText(code.textContent);
                button.textContent = "Copied";
            } catch {
                button.textContent = "Selected";
            }
            setTimeout(() => button.replaceChildren("Copy"), 1500);
        },
    });
    return element("div.command", code, button);
}

/** Shows the parts beside the pointer; with none, hides the tooltip. */
export function tooltip(pointer, ...parts) {
    const box = replace(byId("tooltip"), parts);
    box.hidden = !box.firstChild;
    if (!box.hidden) {
        const beside = (at, size, room) =>
            Math.max(0, at + size + 24 < room ? at + 14 : at - size - 14);
        box.style.left = `${beside(pointer.clientX, box.offsetWidth, window.innerWidth)}px`;
        box.style.top = `${beside(pointer.clientY, box.offsetHeight, window.innerHeight)}px`;
    }
}

/** Attributes for an element whose tooltip is whatever `make` returns. */
export function withTooltip(make) {
    return {
        pointermove: (pointer) => tooltip(pointer, make(pointer)),
        pointerleave: () => tooltip(),
    };
}
