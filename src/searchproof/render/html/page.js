// The page is complete without this script. It adds search, and holds back long lists until they are asked for.
"use strict";

// Case, accents and optional vowel points are ignored, since they are the hardest part of a text to type again.
// The vowel signs of Indic scripts, and the voicing marks of kana, are spelling, and so they count.
const OPTIONAL = /[\u0300-\u036f\u0591-\u05bd\u05bf-\u05c7\u0610-\u061a\u0640\u064b-\u065f\u06d6-\u06ed\u08d3-\u08ff\p{Cf}]/gu;
const ALIKE = { "’": "'", "‘": "'", "ʼ": "'", "“": '"', "”": '"', "‐": "-", "–": "-", "—": "-", "ٱ": "ا", "ى": "ي", "ς": "σ", "ß": "ss" };
const VARIANT = new RegExp(`[${Object.keys(ALIKE).join("")}]`, "g");
const fold = (text) => text.normalize("NFKD").toLowerCase().replace(OPTIONAL, "").replace(VARIANT, (sign) => ALIKE[sign]);
// Arabic's small alef is typed as a full one in some words, and left out in others. It may sit on a silent waw or yeh.
const SMALL_ALEF = "\u0670";
const SPELLINGS = { "ا": `(?:ا|[وي]?${SMALL_ALEF})`, [SMALL_ALEF]: `[ا${SMALL_ALEF}]?` };
const spellings = (letter) => SPELLINGS[letter] ?? `\\u{${letter.codePointAt(0).toString(16)}}${SMALL_ALEF}?`;
const patternOf = (word) => new RegExp([...word].map(spellings).join(""), "gu");
const make = (name, properties) => Object.assign(document.createElement(name), properties);

function textNodes(item) {
  const walker = document.createTreeWalker(item, NodeFilter.SHOW_TEXT);
  const nodes = [];
  while (walker.nextNode()) nodes.push(walker.currentNode);
  return nodes;
}

// A word may lie across the place where a text is folded away, so only whole cells and lines are kept apart.
function textOf(item) {
  const inline = (node) => node.parentElement.closest("td, p, h4, h5, small, li > bdi, em");
  const nodes = textNodes(item);
  return fold(nodes.map((node, at) => (at && inline(node) === inline(nodes[at - 1]) ? "" : " ") + node.data).join(""));
}

// Marks each of the words wherever it stands. The folded text is shorter, so each of its letters notes its place.
function mark(item, words) {
  for (const node of textNodes(item)) {
    let folded = "";
    const places = [];
    for (const { 0: letter, index } of node.data.matchAll(/./gsu)) {
      folded += fold(letter);
      while (places.length < folded.length) places.push(index);
    }
    places.push(node.data.length);
    const found = words.flatMap((word) => {
      const spans = [];
      for (const { 0: letters, index: at } of folded.matchAll(word)) {
        if (!letters) continue;
        let end = at + letters.length;
        while (places[end] === places[end - 1]) end += 1;
        spans.push([places[at], places[end]]);
      }
      return spans;
    });
    for (const [start, end] of found.sort((one, other) => other[0] - one[0])) {
      if (start >= node.length) continue;
      const range = new Range();
      range.setStart(node, start);
      range.setEnd(node, Math.min(end, node.length));
      range.surroundContents(make("mark", { className: "found" }));
    }
  }
}

function unmark(section) {
  for (const found of section.querySelectorAll("mark.found")) {
    const parent = found.parentNode;
    found.replaceWith(...found.childNodes);
    parent.normalize();
  }
}

for (const section of document.querySelectorAll("[data-search]")) {
  const noun = section.dataset.search;
  const list = section.querySelector(".scroll, .items");
  const items = [...section.querySelectorAll("tbody > tr, .comparison")];
  const step = noun === "rows" ? 25 : 5;
  const prompt = `Search ${noun}`;
  const input = make("input", { type: "search", placeholder: prompt, ariaLabel: prompt, dir: "auto" });
  const status = make("span", { className: "note", role: "status" });
  const button = make("button", { type: "button", textContent: "Show more" });
  const onlyWorse = make("input", { type: "checkbox" });
  const leftOut = Number(section.dataset.leftOut ?? 0);
  // On a phone, a row of sentences reads better as a card, with each cell under its column's name.
  const labels = [...section.querySelectorAll(".wordy th")].map((header) => header.textContent);
  section.classList.toggle("cards", labels.length > 0);
  let texts;
  let most = step;

  function show() {
    const words = fold(input.value).split(/\s+/).filter(Boolean).map(patternOf);
    if (words.length) texts ??= items.map(textOf);
    unmark(section);
    let found = 0;
    items.forEach((item, at) => {
      const isWanted = !onlyWorse.checked || item.matches(".worse");
      item.hidden = !(isWanted && words.every((word) => texts[at].search(word) >= 0) && ++found <= most);
      if (!item.hidden && words.length) mark(item, words);
      if (!item.hidden) labels.forEach((label, column) => (item.cells[column].dataset.label = label));
    });
    const [shown, total] = [Math.min(found, most), found].map((n) => n.toLocaleString("en"));
    status.textContent = `Showing ${shown} of ${total}${words.length ? ` that match “${input.value}”` : ""}`;
    if (leftOut) status.textContent += `; ${leftOut.toLocaleString("en")} more left out of this page`;
    button.hidden = found <= most;
  }

  input.addEventListener("input", () => { most = step; show(); });
  list.addEventListener("click", (event) => event.target.closest("td:has(.rest)")?.parentElement.classList.add("opened"));
  button.addEventListener("click", () => { most *= 4; show(); });
  const bar = make("div", { className: "search" });
  bar.append(input, status);
  if (section.querySelector(".worse")) {
    const label = make("label");
    label.append(onlyWorse, " Only those that got worse");
    input.after(label);
    onlyWorse.addEventListener("change", show);
  }
  list.before(bar);
  list.after(button);
  show();
}

function openPart(hash) {
  const part = document.getElementById(hash.slice(1));
  if (!part) return;
  part.open = true;
  part.scrollIntoView();
}
// A link to the part that the address already names changes no hash.
addEventListener("click", (event) => openPart(event.target.closest("a")?.hash ?? ""));
addEventListener("hashchange", () => openPart(location.hash));
openPart(location.hash);

// Paper cannot be clicked open.
addEventListener("beforeprint", () => {
  const closed = document.querySelectorAll("details:not([open], .ids)");
  closed.forEach((details) => (details.open = true));
  addEventListener("afterprint", () => closed.forEach((details) => (details.open = false)), { once: true });
});
