// The run, and the only ways in which it reaches the page. Strings become text nodes, never markup.

const run = JSON.parse(document.getElementById('data').textContent);
const units = run.units;
units.forEach((unit, place) => (unit.place = place));
const byId = new Map(units.map(unit => [unit.id, unit]));
const critical = new Set(run.critical);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === 'function') node.addEventListener(name, value);
    else if (value != null) node.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child != null && child !== false) node.append(child);
  return node;
}

const h = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);

function refill(node, ...children) {
  node.replaceChildren();
  return fill(node, {}, children);
}

const number = n => n.toLocaleString('en');
const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? '' : 's'}`;
const when = time => new Date(time).toLocaleString(undefined, { dateStyle: 'medium', timeStyle: 'short' });
const badge = (kind, text = kind) => h('span', { class: `badge ${kind}` }, text);
const address = unit => `#unit=${encodeURIComponent(unit.id)}`;
const link = unit => h('a', { class: `unit ${unit.state}`, href: address(unit) }, unit.id);

function duration(millis) {
  const seconds = Math.floor(millis / 1000);
  const two = n => String(Math.floor(n)).padStart(2, '0');
  if (seconds < 1) return `${Math.round(millis)}ms`;
  if (seconds < 10) return `${(Math.floor(millis / 100) / 10).toFixed(1)}s`;
  if (seconds < 60) return `${seconds}s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)}m ${two(seconds % 60)}s`;
  return `${Math.floor(seconds / 3600)}h ${two((seconds % 3600) / 60)}m`;
}

// The first few items in `parent`, and a button for more.
function some(parent, items, first, render, holder = parent) {
  let shown = 0;
  const more = h('button', { class: 'more', click: () => show(500) });
  function show(batch) {
    fill(parent, {}, items.slice(shown, shown + batch).map(render));
    shown += batch;
    more.textContent = `${number(items.length - shown)} more…`;
    if (shown < items.length) holder.append(more);
    else more.remove();
  }
  show(items.length <= first + 1 ? items.length : first);
  return holder;
}

const links = (list, first) => some(h('div', { class: 'links' }), list, first, link);

function commands(steps) {
  const row = step => {
    const code = h('code', {}, step.command);
    const copy = async () => {
      getSelection().selectAllChildren(code);
      await navigator.clipboard.writeText(step.command);
      button.textContent = 'Copied';
    };
    const button = h('button', { click: copy, blur: () => (button.textContent = 'Copy') }, 'Copy');
    return h('li', {}, button, code, h('span', { class: 'quiet' }, step.purpose));
  };
  return steps.length > 0 && h('ul', { class: 'commands' }, steps.map(row));
}

// Marks in a drawing can be thousands, so they share their handlers.
const marks = new WeakMap();
const unitMarks = [];

function mark(node, unit, text) {
  marks.set(node, { unit, text });
  if (unit) unitMarks.push([node, unit]);
  node.classList.add(unit ? 'mark' : 'plain');
  return node;
}

function drawing(attributes, ...children) {
  const tip = document.getElementById('tip');
  const under = event => marks.get(event.target.closest('.mark, .plain'));
  function mousemove(event) {
    const found = under(event);
    tip.hidden = !found;
    if (!found) return;
    refill(tip, found.unit && h('b', {}, found.unit.id), found.text);
    tip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 24))}px`;
    tip.style.top = `${Math.min(event.clientY + 16, innerHeight - tip.offsetHeight - 8)}px`;
  }
  function click(event) {
    tip.hidden = true;
    if (under(event)?.unit) location.hash = address(under(event).unit);
  }
  return svg('svg', { ...attributes, mousemove, click, mouseleave: () => (tip.hidden = true) }, children);
}

const legend = (...entries) =>
  h('div', { class: 'legend' }, entries.flat().map(([kind, text]) => h('span', { class: `key ${kind}` }, text)));
