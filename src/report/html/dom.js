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
const linkWithState = unit => fill(link(unit), {}, [h('span', { class: 'quiet' }, ` ${unit.state}`)]);

// The address holds the search, the table's filter and order, and the open unit, so a reload keeps them.
const setting = name => new URLSearchParams(location.hash.slice(1)).get(name);

function addressWith(changes) {
  const settings = new URLSearchParams(location.hash.includes('=') ? location.hash.slice(1) : '');
  for (const [name, value] of Object.entries(changes)) value ? settings.set(name, value) : settings.delete(name);
  return `#${settings}`;
}

const remember = changes => history.replaceState(history.state, '', addressWith(changes));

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

const links = (list, first, render = link) => some(h('div', { class: 'links' }), list, first, render);

function commandView(step) {
  const code = h('code', {}, step.command);
  async function copy() {
    getSelection().selectAllChildren(code);
    try {
      await navigator.clipboard.writeText(code.textContent);
      button.textContent = 'Copied';
    } catch {
      // The browser refused, and the reader can copy the selection.
      button.textContent = 'Selected';
    }
  }
  const button = h('button', { click: copy, blur: () => (button.textContent = 'Copy') }, 'Copy');
  function answer({ target: { value } }) {
    const quoted = `'${value.replaceAll("'", "'\\''")}'`;
    // A value that begins with a dash would be taken for an option.
    const option = value.startsWith('-') ? `--message=${quoted}` : `-m ${quoted}`;
    code.textContent = value ? step.command.replace(`-m ${run.answerPlaceholder}`, () => option) : step.command;
  }
  const field = step.command.includes(`-m ${run.answerPlaceholder}`) &&
    h('input', { class: 'answer', 'aria-label': 'Your answer', placeholder: 'Type your answer here', input: answer });
  return h('li', {}, field, button, h('span', {}, code, ' ', h('span', { class: 'quiet' }, step.purpose)));
}

const commands = steps => steps.length > 0 && h('ul', { class: 'commands' }, steps.map(commandView));

// Marks in a drawing can be thousands, so they share their handlers.
const marks = new WeakMap();
const unitMarks = [];

function mark(node, unit, text) {
  marks.set(node, { unit, text });
  if (unit) unitMarks.push([node, unit]);
  node.classList.add(unit ? 'mark' : 'plain');
  return fill(node, { role: unit ? 'link' : 'img', 'aria-label': unit ? `${unit.id}: ${text}` : text, tabindex: -1 }, []);
}

function drawing(attributes, ...children) {
  const tip = document.getElementById('tip');
  const under = event => marks.get(event.target.closest('.mark, .plain'));
  function showTip(found, x, y) {
    tip.hidden = !found;
    if (!found) return;
    refill(tip, found.unit && h('b', {}, found.unit.id), found.text);
    tip.style.left = `${Math.max(0, Math.min(x + 14, innerWidth - tip.offsetWidth - 24))}px`;
    tip.style.top = `${Math.min(y + 16, innerHeight - tip.offsetHeight - 8)}px`;
  }
  function click(event) {
    tip.hidden = true;
    if (under(event)?.unit) goTo(under(event).unit);
  }
  // Tab stops once in a drawing, and the arrow keys go from mark to mark.
  function keydown(event) {
    if (event.key === 'Enter') return click(event);
    const step = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 }[event.key];
    const next = step && all[all.indexOf(event.target) + step];
    if (!next) return;
    event.preventDefault();
    all.forEach(node => (node.tabIndex = node === next ? 0 : -1));
    next.focus();
    const { left, bottom } = next.getBoundingClientRect();
    showTip(marks.get(next), left, bottom);
  }
  const hideTip = () => (tip.hidden = true);
  const mousemove = event => showTip(under(event), event.clientX, event.clientY);
  const picture = svg('svg', { ...attributes, role: 'group', mousemove, click, keydown, mouseleave: hideTip }, children);
  const all = [...picture.querySelectorAll('.mark, .plain')];
  if (all.length > 0) all[0].tabIndex = 0;
  document.addEventListener('focusout', hideTip);
  return picture;
}

const legend = (...entries) =>
  h('div', { class: 'legend' }, entries.flat().map(([kind, text]) => h('span', { class: `key ${kind}` }, text)));
