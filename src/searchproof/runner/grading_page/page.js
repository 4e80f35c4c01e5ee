// Queries and hits come from outside, so they reach the page only as text nodes.
const $ = (id) => document.getElementById(id);
const problem = $("problem");

let overview; // the judge, the scale, and which queries are done
let current; // the query on the page, with its lists
let queryIndex = 0;
let column = 0;
let stopped = false;

// Actions run one at a time, so a grade that is typed quickly always lands on the list that it was meant for.
let queue = Promise.resolve();
let failures = 0;
function act(action) {
  const failuresThen = failures;
  queue = queue.then(async () => {
    if (stopped || failures !== failuresThen) return;
    try {
      await action();
      problem.hidden = true;
    } catch (error) {
      failures += 1;
      problem.textContent = `Not saved. ${error.message}`;
      problem.hidden = false;
    }
  });
}

async function call(path, body) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(path, body && post).catch(() => {
    throw new Error("searchproof is not running. Start it again, and open the address that it prints.");
  });
  const reply = await response.json();
  if (!response.ok) throw new Error(reply.error);
  return reply;
}

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

const needsGrade = (list) => list.hits.length > 0 && list.grade === null;

async function open(wanted) {
  if (wanted < 0 || wanted >= overview.done.length) return;
  current = await call(`queries/${wanted}`);
  queryIndex = wanted;
  column = current.lists.findIndex(current.lists.some(needsGrade) ? needsGrade : (list) => list.hits.length > 0);
  draw();
  $("lists").scrollTop = 0;
}

async function grade(at, value) {
  const list = current.lists[at];
  if (!list?.hits.length) return;
  const correction = !needsGrade(list);
  overview = await call("grade", { sitting: overview.sitting, query: queryIndex, column: at, grade: value });
  list.grade = value;
  const ungraded = nextAfter(at, current.lists.map(needsGrade));
  // Someone who goes back to a graded query grades its lists in turn again, and then stays on it.
  const next = ungraded < 0 && correction ? current.lists.findIndex((other, place) => place > at && other.hits.length) : ungraded;
  const nextQuery = nextAfter(queryIndex, overview.done.map((done) => !done));
  column = next < 0 ? at : next;
  if (next < 0 && nextQuery >= 0 && !correction) await open(nextQuery);
  else draw();
}

function nextAfter(index, flags) {
  const later = flags.indexOf(true, index + 1);
  return later < 0 ? flags.indexOf(true) : later;
}

function move(step) {
  let at = column + step;
  while (current.lists[at]?.hits.length === 0) at += step;
  if (current.lists[at]) column = at;
  draw();
}

function choose(at) {
  if (at === column || !current.lists[at].hits.length) return;
  column = at;
  // Drawing the lists anew would lose the text that the judge is selecting.
  [...$("lists").children].forEach((section, place) => (section.ariaCurrent = String(place === at)));
}

async function stop() {
  await call("stop", { run: overview.run });
  stopped = true;
  document.body.replaceChildren(element("h1", {}, "Your grades are saved. You can close this page."));
}

function drawHit(hit) {
  const address = /^https?:\/\//i.test(hit.url)
    ? element("a", { href: hit.url, target: "_blank", rel: "noopener noreferrer", tabIndex: -1 }, hit.url)
    : hit.url;
  return element(
    "li",
    {},
    element("div", { className: "title", dir: "auto" }, hit.title),
    element("div", { className: "url" }, address),
    element("div", { className: "snippet", dir: "auto" }, hit.snippet),
  );
}

function drawList(list, at) {
  const shown = current;
  const buttons = overview.grades.map((title, value) => {
    const onclick = (event) => {
      event.stopPropagation();
      // The second click of a double-click would land on the next query, which the judge has not seen.
      if (event.detail <= 1) act(() => shown === current && grade(at, value));
    };
    return element("button", { title, onclick, ariaPressed: String(list.grade === value) }, String(value));
  });
  const body = list.hits.length
    ? [element("div", { className: "grades" }, ...buttons), element("ol", {}, ...list.hits.map(drawHit))]
    : [element("p", { className: "empty" }, "No results. This list scores 0.")];
  const onclick = (event) => event.detail <= 1 && act(() => shown === current && choose(at));
  return element("section", { ariaLabel: `List ${at + 1}`, ariaCurrent: String(at === column), onclick }, ...body);
}

function draw() {
  const total = overview.done.length;
  const done = overview.done.filter(Boolean).length;
  $("place").textContent = `Query ${queryIndex + 1} of ${total}`;
  Object.assign($("progress"), { max: total, value: done });
  const by = overview.judge && ` by ${overview.judge}`;
  $("status").textContent = `${done === total ? "All" : done} graded${by}`;
  Object.assign($("stop"), done === total ? { textContent: "Finish", className: "ready" } : {});
  $("query").textContent = current.query;
  $("expected").textContent = current.expected ? `Expected: ${current.expected}` : "Open query: use your own judgment.";
  const lists = $("lists");
  const hasMoved = lists.children[column]?.ariaCurrent !== "true";
  lists.replaceChildren(...current.lists.map(drawList));
  // Where the lists are not all in view, the next one has not been read yet.
  if (hasMoved && lists.scrollWidth > lists.clientWidth) lists.scrollTop = 0;
  lists.focus({ preventScroll: true }); // so that the keys scroll them
  lists.children[column]?.firstChild.scrollIntoView({ block: "nearest", inline: "nearest" });
}

const keys = {
  arrowleft: () => move(-1),
  arrowright: () => move(1),
  p: () => open(queryIndex - 1),
  n: () => open(queryIndex + 1),
};

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  const key = event.key.toLowerCase();
  const action = /^[0-3]$/.test(key) ? () => grade(column, Number(key)) : keys[key];
  if (!action) return;
  event.preventDefault();
  act(action);
});
$("previous").onclick = () => act(keys.p);
$("next").onclick = () => act(keys.n);
$("stop").onclick = () => act(stop);

act(async () => {
  overview = await call("overview");
  $("question").textContent = overview.question;
  const steps = overview.grades.map((text, value) => element("span", {}, element("kbd", {}, String(value)), ` ${text}`));
  $("scale").replaceChildren(...steps);
  await open(Math.max(0, overview.done.indexOf(false)));
});
