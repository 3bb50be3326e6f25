// Draws coloured terminal output as SVG. It makes the README's picture:
//
//   CLICOLOR_FORCE=1 winddown demo tour | node docs/tour.mjs 'winddown demo tour' > docs/tour.svg

import { readFileSync } from "node:fs";

const CELL = { width: 7.8, height: 17 };
const MARGIN = 16;
/** @type {Record<string, string | undefined>} */
const ATTRIBUTES = {
  1: 'font-weight="bold"',
  2: 'fill="#97a1ae"',
  31: 'fill="#ff8a8f"',
  32: 'fill="#6cd494"',
  33: 'fill="#f2bd5b"',
  34: 'fill="#7db4ff"',
  35: 'fill="#c6a2ff"',
};

/** The styles in force, which can outlast a line. @type {Set<string>} */
const styles = new Set();

/**
 * Each run of text is pinned to its columns, so that the lanes line up in any font.
 * @param {string} line
 * @param {number} row
 */
function draw(line, row) {
  const [first, ...styled] = line.split("\u001b[");
  let column = 0;
  let drawn = "";
  for (const piece of [`m${first}`, ...styled]) {
    const [code, text] = [piece.slice(0, piece.indexOf("m")), piece.slice(piece.indexOf("m") + 1)];
    const attribute = ATTRIBUTES[code];
    if (code === "0") styles.clear();
    if (attribute) styles.add(attribute);
    if (text.trim()) {
      const place = `x="${(MARGIN + column * CELL.width).toFixed(1)}" y="${MARGIN + (row + 1) * CELL.height}"`;
      const length = `textLength="${(text.length * CELL.width).toFixed(1)}"`;
      const escaped = text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(" ", "\u00a0");
      drawn += `<text ${[place, length, ...styles].join(" ")}>${escaped}</text>\n`;
    }
    column += text.length;
  }
  return drawn;
}

const lines = [`$ ${process.argv[2]}`, ...readFileSync(0, "utf8").trimEnd().split("\n")];
const size = `width="${80 * CELL.width + 2 * MARGIN}" height="${lines.length * CELL.height + 2 * MARGIN + 8}"`;
process.stdout.write(`<svg xmlns="http://www.w3.org/2000/svg" ${size} fill="#e4e8ee" font-size="13" \
font-family="ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace">
<rect ${size} rx="8" fill="#14171c"/>
${lines.map(draw).join("")}</svg>
`);
