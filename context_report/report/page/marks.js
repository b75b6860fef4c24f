// The signs for a row's result, and the words for how it is known. No sign depends on its colour.

const GLYPHS = { PASSED: "✓", WARNED: "!", FAILED: "✕", Error: "E", NotAvailable: "?", NotApplicable: "·" };
// A measured ablation has one of these in the place of its result.
const VERDICTS = { helps: "+", inconclusive: "~", harms: "−" };
// A PASSED row with a caveat has one of these in the place of its tick.
const CAVEATS = { "fails open": "○", "partly measured": "½" };
const TERMS = {
  static: "The files were read, and nothing was run.",
  executed: "The artifact's code was run without the client, and judged by our profile of that client.",
  client: "It was seen in the real client, of the version that is named.",
  "scripted model": "A script answered in the model's place. That shows what the client does, and nothing about a model.",
  "re-derivable": "Anyone with the same files can measure it again.",
  claimed: "It rests on the producer's word.",
};

const square = (kind, sign, title = null) =>
  el("span", { class: `glyph ${kind}`, title, ...(title ? { role: "img", "aria-label": title } : { "aria-hidden": "true" }) }, sign);
const glyph = (result, caveats = [], title = null) =>
  result === "PASSED" && caveats.length > 0 ? square("caveat", CAVEATS[caveats[0]], title) : square(result, GLYPHS[result], title);
const named = (result, caveats = []) => el("span", { class: "result" }, glyph(result, caveats), result);
const legend = () => el("p", { class: "legend" }, Object.keys(GLYPHS).map((result) => named(result)),
  Object.keys(CAVEATS).map((caveat) => el("span", { class: "result" }, glyph("PASSED", [caveat]), caveat)));

// The row of that name, or the `x-` row that holds its measurement.
function rowOf(item, name) {
  const rows = item.rows.filter((row) => row.name === name || row.name === `x-${name.toLowerCase()}`);
  return rows.find((row) => row.result !== "NotApplicable") ?? rows[0];
}

function strip(item, names) {
  return el("span", { class: "strip" }, names.map((name) => {
    const row = rowOf(item, name);
    if (!row) return square("absent", "", `${name}: the statement has no such row.`);
    return glyph(row.result, row.caveats, `${name}: ${[row.result, ...row.caveats].join(", ")}. ${row.summary}`);
  }));
}

const stripLabels = (names) =>
  el("span", { class: "strip labels" }, names.map((name) => el("span", { title: name }, name.split(".").at(-1))));

function glossary(rows) {
  const used = Object.entries(TERMS).filter(([term]) =>
    rows.some((row) => row.evidence && (row.evidence.includes(term) || row.basis === term)));
  return used.length > 0 && el("dl", { id: "terms" }, used.map(([term, text]) => [el("dt", {}, term), el("dd", {}, text)]));
}
