// The list and the view of one artifact. The address's fragment holds which is shown, with the filters and the order.

const contents = JSON.parse(document.getElementById("contents").textContent);
const main = document.querySelector("main");
const PAGE = 100;
const NOT_MEASURED = "entry not measured";
const FILTERS = ["q", "catalog", "target", "kind", "row", "result"];
const COLUMNS = [
  ["name", "Artifact"], ["kind", "Kind"], ["target", "Target"], [null, "Rows"],
  ["errors", "Errors"], ["warnings", "Warnings"], ["tokens", "Tokens always loaded"], ["p95", "Longest wait, p95\u00a0ms"],
];
const FIGURES = ["errors", "warnings", "tokens", "p95"];
const collator = new Intl.Collator("en", { numeric: true });

const items = contents.items;
const allRows = contents.rows.map(([name, result, summary, evidence, basis, caveats, unseen]) =>
  ({ name, result, summary, evidence, basis, caveats, unseen }));
const ids = new Set();
for (const item of items) {
  item.rows = item.rows.map((index) => allRows[index]);
  // The reason that a row was not measured is left out, or "guard" would find all that say that they have none.
  const seen = item.rows.filter((row) => row.evidence).map((row) => [row.name, row.summary, row.caveats]);
  const words = [item.name, item.catalog, item.kind, item.target, item.status, item.reason, item.source, item.findings, seen];
  item.text = words.flat(3).join(" ").toLowerCase();
  while (item.id && ids.has(item.id)) item.id += "+";
  ids.add(item.id);
}
for (const comparison of contents.comparisons) for (const index of comparison.items) items[index].comparison = comparison;

if (allRows.some((row) => row.result in VERDICTS)) Object.assign(GLYPHS, VERDICTS);

const distinct = (values) => [...new Set(values)].filter(Boolean);
const attributes = distinct([...contents.attributes, ...allRows.map((row) => row.name)]);
const squares = [...contents.attributes, ...attributes.filter((name) => name === "x-guard")];
const section = (title, ...body) => el("section", {}, el("h2", {}, title), body);
const viewLink = (item) => `#${new URLSearchParams({ view: item.id })}`;

function figureCell(item, key) {
  const number = item[key];
  const shown = number === null
    ? el("span", { class: "dim", title: "No figure; the artifact's rows say why." }, "–")
    : (item.atLeast.includes(key) ? "≥ " : "") + figure(number, key === "p95" ? 1 : 0);
  const background = key === "p95" && item.inBackground > 0 && el("small", {}, `${figure(item.inBackground)} in background`);
  const column = COLUMNS.find(([each]) => each === key)[1];
  return el("td", { class: `number ${number ? key : "nil"}`, "data-label": column }, shown, background);
}

function listLine(item) {
  const name = item.status ? el("span", { class: "name" }, item.name)
    : el("a", { class: "name", href: viewLink(item) }, item.name);
  const where = item.catalog || item.id || "";
  const rest = item.status
    ? el("td", { colspan: 5, class: "why" }, el("b", {}, item.status), " ", item.reason)
    : [el("td", { class: "why" }, strip(item, squares)), FIGURES.map((key) => figureCell(item, key))];
  return el("tr", {}, el("th", { scope: "row" }, name, where !== contents.title && el("small", {}, where)),
    el("td", { class: "word" }, item.kind), el("td", { class: "word" }, item.target || dim("every target")), rest);
}

function matching(state) {
  const words = (state.get("q") ?? "").toLowerCase().split(/\s+/);
  const [row, result] = [state.get("row"), state.get("result")];
  const hasResult = (its) => its && (!result || its.result === result || its.caveats.includes(result));
  const hasRow = (item) => (row ? [rowOf(item, row)] : item.rows).some(hasResult);
  const isForAll = (item, key) => key === "target" && !item.target;
  return items.filter((item) =>
    ["catalog", "target", "kind"].every((key) => !state.get(key) || item[key] === state.get(key) || isForAll(item, key))
    && words.every((word) => item.text.includes(word))
    && (result === NOT_MEASURED ? item.status : !(row || result) || hasRow(item)));
}

function order(state) {
  const key = COLUMNS.some(([each]) => each && each === state.get("sort")) ? state.get("sort") : null;
  return key ? { key, descending: state.has("descending") } : { key: "errors", descending: true };
}

function sorted(found, { key, descending }) {
  const unknown = (item) => (item[key] ?? "") === "";
  const compare = FIGURES.includes(key) ? (a, b) => a - b : collator.compare;
  return found.sort((a, b) =>
    unknown(a) - unknown(b)
    || (unknown(a) ? 0 : compare(a[key], b[key]) * (descending ? -1 : 1))
    || (key === "errors" && !unknown(a) && (a.warnings - b.warnings) * (descending ? -1 : 1))
    || collator.compare(a.name, b.name));
}

function overview(found) {
  const rows = found.flatMap((item) => item.rows);
  const lines = attributes.map((attribute) => {
    const results = rows.filter((row) => row.name === attribute).map((row) => row.result);
    const counts = Object.keys(GLYPHS).map((result) => results.filter((each) => each === result).length);
    let before = 0;
    const bars = Object.keys(GLYPHS).map((result, index) => {
      const x = percent(before / results.length);
      before += counts[index];
      return svg("rect", { class: result, x, y: 4, height: 12, width: percent(counts[index] / results.length) });
    });
    return results.length > 0 && [code(attribute), track(bars), ...counts.map((n) => (n ? figure(n) : dim("0")))];
  });
  return table("overview", ["Row", "", ...Object.keys(GLYPHS).map((result) => named(result))], lines.filter(Boolean));
}

function listView(state) {
  let limit = PAGE;
  const [body, counts] = [el("tbody"), el("div")];
  const status = el("p", { role: "status", id: "count" });
  const more = el("button", { id: "more", click: () => {
    const next = limit;
    limit = Infinity;
    update();
    body.rows[next].querySelector("a")?.focus();
  } });
  let wasTyping = false;
  const set = (changes, isTyping = false) => {
    for (const [key, chosen] of Object.entries(changes)) chosen ? state.set(key, chosen) : state.delete(key);
    // Back undoes one choice, or one whole search.
    history[isTyping && wasTyping ? "replaceState" : "pushState"](null, "", `#${state}`);
    wasTyping = isTyping;
    limit = PAGE;
    update();
  };
  const clear = el("button", { id: "clear", click: () => {
    for (const control of main.querySelectorAll(".filters [name]")) control.value = "";
    set(Object.fromEntries(FILTERS.map((name) => [name, ""])));
    main.querySelector("h1").focus({ preventScroll: true });
  } }, "Clear all filters");
  const field = (title, control) => {
    control.value = state.get(control.name) ?? "";
    const isTyped = control.type === "search";
    control.addEventListener(isTyped ? "input" : "change", () => set({ [control.name]: control.value }, isTyped));
    return el("label", {}, title, control);
  };
  const choice = (name, title, options) => field(title,
    el("select", { name }, el("option", { value: "" }, "Any"), options.map((each) => el("option", { value: each }, each))));
  const among = (key) => distinct(items.map((item) => item[key])).sort(collator.compare);
  const heads = COLUMNS.map(([key, title]) => {
    const click = () => {
      const now = order(state);
      set({ sort: key, descending: (now.key === key ? !now.descending : FIGURES.includes(key)) ? "1" : "" });
    };
    return el("th", { scope: "col", class: FIGURES.includes(key) ? "number" : key ? null : "fixed" },
      key ? el("button", { "data-sort": key, click }, title) : stripLabels(squares));
  });

  function update() {
    const now = order(state);
    const found = sorted(matching(state), now);
    heads.forEach((head, index) => {
      if (COLUMNS[index][0] === now.key) head.setAttribute("aria-sort", now.descending ? "descending" : "ascending");
      else head.removeAttribute("aria-sort");
    });
    body.replaceChildren();
    filled(body, {}, found.slice(0, limit).map(listLine));
    counts.replaceChildren(overview(found));
    const first = found.length > limit ? `; the first ${figure(limit)} are shown` : "";
    status.textContent = `${figure(found.length)} of ${figure(items.length)} match${first}`;
    more.textContent = `Show all ${figure(found.length)}`;
    clear.hidden = !FILTERS.some((name) => state.get(name));
    more.hidden = found.length <= limit;
  }

  update();
  const absent = items.filter((item) => item.status).length;
  const lead = [counted(items.length - absent, "statement"), counted(among("catalog").length, "catalog"),
    counted(among("target").length, "target"), `${counted(absent, "entry", "entries")} not measured`];
  return [
    el("h1", { tabindex: -1 }, contents.title),
    el("p", { class: "lead" }, lead.join(" · ")),
    contents.findings.length > 0 && section("Findings about the repository", contents.findings.map(findingCard)),
    el("div", { class: "filters", role: "search" },
      field("Search", el("input", { name: "q", type: "search", placeholder: "A name, a finding, fail-open…" })),
      choice("catalog", "Catalog", among("catalog")), choice("target", "Target", among("target")),
      choice("kind", "Kind", among("kind")), choice("row", "Row", attributes),
      choice("result", "Result", [...Object.keys(GLYPHS), ...Object.keys(CAVEATS), NOT_MEASURED])),
    el("details", { class: "card" }, el("summary", {}, "Results by row, for what matches"), counts),
    el("div", { class: "status" }, el("div", {}, status, clear), legend()),
    el("div", { class: "scroll card" }, el("table", { id: "list" }, el("thead", {}, el("tr", {}, heads)), body)),
    more,
    el("p", { class: "dim" }, "In cost and fault rows, PASSED only means measured. A guard that fails open lets the call ",
      "run when it breaks. The longest wait is that of the slowest event, or of a server's start if no hook is waited for; ",
      "hooks in the background add nothing to it. A dash is no figure, not zero; ≥ marks a lower bound."),
    contents.calibrations.length > 0
      && section("Calibrations", el("ul", {}, contents.calibrations.map((text) => el("li", {}, text)))),
  ];
}

function findingCard([severity, id, place, message, fix, rows]) {
  return el("article", { class: `card finding ${severity}` },
    el("h3", {}, el("span", { class: "severity" }, severity), el("span", {}, id), place && code(place), rows !== id && dim(rows)),
    el("p", {}, message), fix && el("p", {}, el("b", {}, "Fix: "), fix));
}

function sideBySide(item) {
  const { clients, lines, legend: signs, remarks } = item.comparison;
  const members = item.comparison.items.map((index) => items[index]);
  const heads = members.map((each, index) =>
    (each === item ? el("b", { "aria-current": "page" }, clients[index]) : el("a", { href: viewLink(each) }, clients[index])));
  const counts = ["errors", "warnings"].map((key) => [key, ...members.map((each) => (each[key] === null ? "?" : figure(each[key])))]);
  return el("div", { class: "card", id: "clients" }, table("clients", ["", ...heads], [...lines, ...counts]),
    [...remarks, signs].filter(Boolean).map((text) => el("p", { class: "dim" }, text)));
}

function guardSection({ figures, stopped, slips }) {
  const call = ([outcome, tool, text]) => el("div", {}, dim(`${outcome} ${tool}: `), code(text));
  const lines = slips.map(([stopped, slipped]) => [call(stopped), slipped.map(call)]);
  return section("Guards",
    el("dl", { class: "card" }, figures.map(([name, text]) => [el("dt", {}, name), el("dd", {}, text)])),
    stopped.length > 0 && el("details", { class: "card", id: "stopped" },
      el("summary", {}, `${counted(stopped.length, "risky call")} stopped`), stopped.map(call)),
    lines.length > 0 && el("div", { class: "card" }, table("slips", ["Stopped", "Slipped by"], lines)));
}

function artifactView(item, back) {
  const listed = (title, lines) =>
    lines.length > 0 && section(title, el("ul", { class: "card" }, lines.map((line) => el("li", {}, line))));
  const gaps = (each) => each.map(([parts, reason]) => [el("b", {}, parts), ": ", reason]);
  const notes = item.findings.filter(([severity]) => severity === "note");
  const alarms = item.findings.filter(([severity]) => severity !== "note");
  const rows = item.rows.map(({ name, result, summary, evidence, basis, caveats, unseen }) => [
    code(name),
    [named(result, caveats), caveats.map((caveat) => el("small", {}, caveat))],
    [evidence ? summary : dim(summary), unseen && el("small", { class: "unseen" }, unseen)],
    evidence && dim(distinct([evidence, basis]).join(", ")),
  ]);
  const hasUntriedGuard = !rowOf(item, "x-guard") && item.rows.some((row) => row.evidence && row.name.startsWith("fault."));
  const unchecked = contents.isStore && item.signed && "This statement came signed; the signature was not checked.";
  const charts = item.charts.flatMap((each) => CHARTS[each.type](each)).filter(Boolean);
  return [
    contents.isStore && el("a", { href: back, id: "back" }, "← All artifacts"),
    el("h1", { tabindex: -1 }, item.name),
    el("p", { class: "lead" }, `${item.kind} for ${item.target}`, item.catalog && ` · ${item.catalog}`,
      item.source && el("small", { id: "source" }, `Source: ${item.source}`)),
    [unchecked, ...item.cautions].filter(Boolean).map((text) => el("p", { class: "notice" }, text)),
    sideBySide(item),
    hasUntriedGuard && el("p", { class: "dim", id: "untried" }, "What its guards stop is unknown: the statement has no x-guard row."),
    section(`Rows for ${item.comparison.clients[item.comparison.items.indexOf(items.indexOf(item))]}`,
      el("div", { class: "card" }, table("rows", ["Row", "Result", "What was seen, or why not", "Evidence"], rows)),
      glossary(item.rows),
      el("p", { class: "dim" }, "In cost and fault rows, PASSED only means measured: the figure is yours to judge.")),
    item.guards && guardSection(item.guards),
    item.findings.length > 0 && section("Findings", alarms.map(findingCard), notes.length > 0 && el("details", {},
      el("summary", {}, `${counted(notes.length, "note")}; a note changes no result`), notes.map(findingCard))),
    listed("Parts not measured", gaps(item.unmeasured)),
    listed("The profile disagreed with the client", item.disagreements),
    charts.length > 0 && section("Figures", el("div", { class: "charts" }, charts)),
    section("What was measured, and how",
      item.components.length > 0 && el("details", { class: "card" },
        el("summary", {}, counted(item.components.length, "component")),
        table("components", ["Name", "Kind", "File", "Status"], item.components)),
      el("dl", { class: "card" }, item.facts.map(([name, text]) => [el("dt", {}, name), el("dd", {}, text)]))),
  ];
}

let list = null; // Kept while an artifact is shown, so that going back returns to the same place in it.

function route(event) {
  const state = new URLSearchParams(location.hash.slice(1));
  const item = contents.isStore ? items.find((each) => each.id === state.get("view")) : items[0];
  if (event && main.querySelector("#list")) {
    list = { hash: new URL(event.oldURL).hash, nodes: [...main.childNodes], top: scrollY, focus: document.activeElement };
  }
  const returning = !item && list?.hash === location.hash;
  const missing = state.has("view") && el("p", { class: "notice" }, "This page has no such artifact.");
  const nodes = item ? artifactView(item, list?.hash || "#") : returning ? list.nodes : [missing, listView(state)];
  main.replaceChildren();
  filled(main, {}, nodes);
  document.title = `${item ? item.name : contents.title} · context-report`;
  if (event) {
    (returning ? list.focus : main.querySelector("h1")).focus({ preventScroll: true });
    scrollTo(0, returning ? list.top : 0);
  }
}

history.scrollRestoration = "manual";
addEventListener("hashchange", route);
route();
