// The page is complete without this script. It adds search, and holds back long lists until they are asked for.
"use strict";

// Case, accents and vowel points are ignored, since they are the hardest part of a text to type again.
const fold = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
const make = (name, properties) => Object.assign(document.createElement(name), properties);

function textOf(item) {
  const walker = document.createTreeWalker(item, NodeFilter.SHOW_TEXT);
  const parts = [];
  while (walker.nextNode()) parts.push(walker.currentNode.data);
  return fold(parts.join(" "));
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
  // On a phone, a row of sentences reads better as a card, with each cell under its column's name.
  const labels = [...section.querySelectorAll(".wordy th")].map((header) => header.textContent);
  section.classList.toggle("cards", labels.length > 0);
  let texts;
  let most = step;

  function show() {
    const words = fold(input.value).split(/\s+/).filter(Boolean);
    if (words.length) texts ??= items.map(textOf);
    let found = 0;
    items.forEach((item, at) => {
      item.hidden = !(words.every((word) => texts[at].includes(word)) && ++found <= most);
      if (!item.hidden) labels.forEach((label, column) => (item.cells[column].dataset.label = label));
    });
    const [shown, total] = [Math.min(found, most), found].map((n) => n.toLocaleString("en"));
    status.textContent = `Showing ${shown} of ${total}${words.length ? ` that match “${input.value}”` : ""}`;
    button.hidden = found <= most;
  }

  input.addEventListener("input", () => { most = step; show(); });
  button.addEventListener("click", () => { most *= 4; show(); });
  const bar = make("div", { className: "search" });
  bar.append(input, status);
  list.before(bar);
  list.after(button);
  show();
}

function openLinkedPart() {
  const part = document.getElementById(location.hash.slice(1));
  if (part) part.open = true;
}
addEventListener("hashchange", openLinkedPart);
openLinkedPart();

// Paper cannot be clicked open.
addEventListener("beforeprint", () => {
  const closed = document.querySelectorAll("details:not([open], .ids)");
  closed.forEach((details) => (details.open = true));
  addEventListener("afterprint", () => closed.forEach((details) => (details.open = false)), { once: true });
});
