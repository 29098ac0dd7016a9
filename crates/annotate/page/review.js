// Offsets count code points, as in every hairyo file. A document's text only ever goes into text nodes.

const LABEL_KEYS = "1234567890-l";
const TYPE_KEYS = "pcatezhdn";
const TERMS = ["人種", "信条", "社会的身分", "病歴", "前科", "犯罪被害", "障害", "検査の結果", "診療", "刑事手続", "少年事件", "性的指向"];
const $ = (id) => document.getElementById(id);

const { done, labels, types } = await call("rows");
// The shown row, its characters, the span that has the focus, and the places of the words typed.
let place, row, chars, current, sought;
let isChanged = false;
// Keys wait for the request before them, so that none lands on the wrong document.
let queue = Promise.resolve();

async function call(path, options) {
  const response = await fetch(path, options);
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

function say(message, isFailure = false) {
  $("status").textContent = message;
  $("status").className = isFailure ? "failed" : "";
}

function act(action) {
  queue = queue.then(action).then(draw).catch((error) => say(`Not saved: ${error.message}`, true));
}

function element(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function draw() {
  const count = done.filter(Boolean).length;
  $("place").textContent = `document ${place + 1} of ${done.length}`;
  $("count").textContent = count === done.length ? "all reviewed" : `${count} reviewed`;
  Object.assign($("progress"), { max: done.length, value: count });
  const origin = { review: "reviewed", model: "model-labelled", screen: "cleared by the small models", prefilter: "no name found" };
  $("origin").textContent = `${row.document} · ${row.needs_review ?? origin[row.labelled_by] ?? "not labelled yet"}`;
  $("origin").className = row.needs_review ? "doubt" : "";
  labels.forEach((label, index) => $("labels").children[index].setAttribute("aria-pressed", row.labels.includes(label)));
  $("borderline").setAttribute("aria-pressed", row.borderline);
  $("checked").setAttribute("aria-pressed", row.spans_checked);

  const classes = chars.map(() => "");
  const mark = ({ start, end }, name) => {
    for (let at = start; at < end; at++) if (!classes[at].includes(name)) classes[at] += ` ${name}`;
  };
  for (const fact of row.facts.filter((fact) => fact.labels.some((label) => row.labels.includes(label)))) {
    mark(fact, "fact");
    if (fact.person) mark(fact.person, "subject");
  }
  row.spans.forEach((span) => mark(span, `span ${span.type}${span === current ? " current" : ""}`));
  sought.forEach((found) => mark(found, "sought"));
  const runs = document.createDocumentFragment();
  for (let start = 0, end = 1; start < chars.length; end++) {
    if (end < chars.length && classes[end] === classes[start]) continue;
    runs.append(element("span", chars.slice(start, end).join(""), classes[start]));
    start = end;
  }
  $("text").replaceChildren(runs);
}

function reveal(selector, index = 0) {
  draw();
  const all = $("text").querySelectorAll(selector);
  all[index % all.length]?.scrollIntoView({ block: "center" });
}

async function show(next) {
  if (next < 0 || next >= done.length) return;
  row = await call(`rows/${next}`);
  [place, chars, current, sought, isChanged] = [next, Array.from(row.text), undefined, [], false];
  row.spans.sort((a, b) => a.start - b.start);
  row.shown = 0;
  $("text").parentElement.scrollTop = 0;
  reveal(".fact");
}

async function save() {
  const answer = { labels: row.labels, facts: row.facts, borderline: row.borderline, spans: row.spans_checked ? row.spans : null };
  await call(`rows/${place}`, { method: "PUT", body: JSON.stringify(answer) });
  [done[place], row.labelled_by, row.needs_review, isChanged] = [true, "review", null, false];
  say(`Saved document ${place + 1}`);
}

async function confirm() {
  await save();
  const next = done.indexOf(false, place);
  await show(next >= 0 ? next : done.indexOf(false));
}

async function move(step) {
  if (isChanged) await save();
  await show(place + step);
}

// The words selected with the mouse, or else those typed.
function selected() {
  const selection = getSelection();
  if (selection.isCollapsed || !$("text").contains(selection.getRangeAt(0).commonAncestorContainer)) return sought.splice(0);
  const range = selection.getRangeAt(0);
  const before = new Range();
  before.setStart($("text"), 0);
  before.setEnd(range.startContainer, range.startOffset);
  const start = Array.from(before.toString()).length;
  const end = start + Array.from(range.toString()).length;
  selection.removeAllRanges();
  return [{ start, end }];
}

function change(edit) {
  edit();
  isChanged = true;
  say("Changed");
}

function setLabel(label) {
  const places = selected();
  const isOn = places.length > 0 || !row.labels.includes(label);
  row.facts.push(...places.map((found) => ({ ...found, labels: [label] })));
  row.labels = labels.filter((other) => (other === label ? isOn : row.labels.includes(other)));
}

function setType(type) {
  const places = selected();
  if (places.length === 0 && current) current.type = type;
  const isFree = (span) => places.every(({ start, end }) => span.end <= start || end <= span.start);
  row.spans = [...row.spans.filter(isFree), ...places.map((found) => ({ ...found, type }))].sort((a, b) => a.start - b.start);
  row.spans_checked ||= places.length > 0 || current !== undefined;
}

function focusSpan(step) {
  const index = row.spans.indexOf(current);
  current = row.spans.at(index < 0 && step < 0 ? -1 : (index + step) % row.spans.length);
  reveal(".current");
}

function removeSpan() {
  const index = row.spans.indexOf(current);
  if (index < 0) return;
  row.spans.splice(index, 1);
  [current, row.spans_checked] = [row.spans[index], true];
}

function seek(typed) {
  const words = Array.from(typed);
  sought = [];
  for (let at = 0; words.length > 0 && at < chars.length; at++) {
    if (words.every((char, index) => chars[at + index] === char)) {
      sought.push({ start: at, end: at + words.length });
      at += words.length - 1;
    }
  }
  say(`Found ${sought.length} times`);
  reveal(".sought");
}

const keys = {
  Enter: confirm,
  ArrowLeft: () => move(-1),
  ArrowRight: () => move(1),
  Escape: () => ([current, sought] = [undefined, []]),
  b: () => change(() => (row.borderline = !row.borderline)),
  s: () => change(() => (row.spans_checked = !row.spans_checked)),
  j: () => focusSpan(1),
  k: () => focusSpan(-1),
  x: () => change(removeSpan),
  v: () => reveal(".fact", ++row.shown),
};

function addButton(parent, key, action, ...content) {
  const button = element("button", "");
  button.append(element("kbd", key), ...content);
  keys[key] = () => change(action);
  button.onclick = () => act(keys[key]);
  $(parent).append(button);
}

labels.forEach((label, index) => addButton("labels", LABEL_KEYS[index], () => setLabel(label), ` ${label}`, element("small", TERMS[index])));
types.forEach((type, index) => addButton("types", TYPE_KEYS[index], () => setType(type), element("span", type, `span ${type}`)));
for (const [id, key] of Object.entries({ confirm: "Enter", back: "ArrowLeft", skip: "ArrowRight", borderline: "b", checked: "s" })) {
  $(id).onclick = () => act(keys[key]);
}
// A click on a button must not take the selection away.
document.querySelectorAll("button").forEach((button) => (button.onmousedown = (event) => event.preventDefault()));

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (event.target === $("search")) {
    if (event.key !== "Enter" && event.key !== "Escape") return;
    const typed = event.key === "Enter" ? $("search").value : "";
    $("search").value = "";
    $("search").blur();
    act(() => seek(typed));
  } else if (event.key === "/") {
    $("search").focus();
  } else if (Object.hasOwn(keys, event.key)) {
    // A key that is held down must not confirm documents that nobody has read.
    if (!(event.repeat && event.key === "Enter")) act(keys[event.key]);
  } else return;
  event.preventDefault();
});
addEventListener("beforeunload", (event) => isChanged && event.preventDefault());
act(() => show(Math.max(0, done.indexOf(false))));
