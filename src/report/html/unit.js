// One unit in full, in a drawer that the address opens.

const drawer = document.getElementById('unit');

const after = run.before.map(() => []);
run.before.forEach((firsts, node) => firsts.forEach(first => after[first].push(node)));

// The units next to `node`, looking through the nodes that stand for groups.
function neighbours(edges, node) {
  const seen = new Set(edges[node]);
  for (const next of seen) if (next >= units.length) edges[next].forEach(further => seen.add(further));
  return [...seen].filter(next => next < units.length).sort((a, b) => a - b).map(next => units[next]);
}

function diffView(diff) {
  const kind = line => ({ '+': 'added', '-': 'removed', '@': 'hunk' })[line[0]];
  return diff.trimEnd().split(/^(?=diff --git )/m).map((file, index) => {
    const [head, ...rest] = file.trimEnd().split('\n');
    const hunks = rest.findIndex(line => line.startsWith('@@'));
    const notes = (hunks < 0 ? rest : rest.slice(0, hunks)).filter(line => !/^(index|---|\+\+\+) /.test(line));
    const lines = hunks < 0 ? [] : rest.slice(hunks);
    const total = sign => lines.filter(line => line[0] === sign).length;
    const name = head.match(/^diff --git a\/(.*) b\/\1$/)?.[1] ?? head.replace('diff --git ', '');
    return h('details', { class: 'file', open: index < 10 ? '' : null },
      h('summary', {}, h('code', {}, name), ' ',
        h('span', { class: 'good ink' }, `+${total('+')}`), ' ', h('span', { class: 'bad ink' }, `−${total('-')}`)),
      h('pre', { class: 'diff' }, h('div', {},
        notes.map(note => h('div', { class: 'hunk' }, note)),
        lines.map(line => h('div', { class: kind(line) }, line || ' ')))));
  });
}

function tryView(one, index, all) {
  const isLast = index === all.findLastIndex(other => other.evidence);
  return h('li', { class: one.tone },
    h('div', {}, h('b', { class: 'ink' }, `${one.number}. ${one.verdict}`), ' ', h('span', { class: 'quiet' }, when(one.started))),
    h('div', {}, one.course),
    one.remarks.map(text => h('div', { class: 'quiet' }, text)),
    one.evidence && h('details', { open: isLast ? '' : null }, h('summary', {}, 'Evidence'), h('pre', {}, one.evidence)),
    one.diff && h('details', {}, h('summary', {}, 'Its change'), diffView(one.diff)),
    one.withheld && h('div', { class: 'quiet' }, `Its change may hold a secret. fanout show --diff --try ${one.number} prints it.`));
}

function openUnit(unit) {
  const part = (title, content) => content && [h('h3', {}, title), content];
  const related = (title, list) => list.length > 0 && part(title, links(list, 12, linkWithState));
  const facts = [
    unit.commit && `commit ${unit.commit}`,
    unit.attempts > 0 && count(unit.attempts, 'attempt'),
    unit.millis > 0 && duration(unit.millis),
    unit.spending && `cost ${unit.spending}`,
  ];
  refill(drawer, h('div', { class: 'sheet' },
    h('div', { class: 'title' }, badge(unit.state), h('h2', { id: 'unit-name', tabindex: -1 }, unit.id),
      h('button', { click: () => drawer.close(), 'aria-label': 'Close' }, '✕')),
    unit.goal && h('p', {}, unit.goal),
    h('p', { class: 'quiet' }, facts.filter(Boolean).join(' · ')),
    unit.reason && h('p', { class: `why ${unit.state}` }, unit.reason),
    unit.toAllow && h('pre', {}, unit.toAllow),
    commands(unit.next),
    unit.notes.length > 0 && part('Notes', unit.notes.map(note => h('pre', {}, note))),
    unit.tries.length > 0 && part('Attempts', h('ol', { class: 'tries' }, unit.tries.map(tryView))),
    part(unit.commit ? 'What landed' : 'Newest change', unit.withheld
      ? h('p', {}, 'Left out, because it may hold a secret. fanout show --diff prints it.')
      : unit.diff && diffView(unit.diff)),
    part('Contract', unit.text && h('pre', {}, unit.text)),
    related('Comes after', neighbours(run.before, unit.place)),
    related('Comes before', neighbours(after, unit.place))));
}

function openUnknown(id) {
  refill(drawer, h('div', { class: 'sheet' },
    h('div', { class: 'title' }, h('h2', { id: 'unit-name', tabindex: -1 }, 'No such unit'),
      h('button', { click: () => drawer.close(), 'aria-label': 'Close' }, '✕')),
    h('p', {}, `This report has no unit “${id}”.`)));
}

function showUnitOfAddress() {
  const id = setting('unit');
  if (id === null) return drawer.close();
  if (byId.has(id)) openUnit(byId.get(id));
  else openUnknown(id);
  if (!drawer.open) drawer.showModal();
  drawer.scrollTop = 0;
  document.getElementById('unit-name').focus();
}

// An open drawer is one entry of the history, however many units it shows, and closing it takes that entry back.
function goTo(unit) {
  if (drawer.open) remember({ unit: unit.id });
  else history.pushState('opened here', '', addressWith({ unit: unit.id }));
  showUnitOfAddress();
}

drawer.addEventListener('close', () => {
  if (drawer.open || setting('unit') === null) return;
  if (history.state === 'opened here') history.back();
  else remember({ unit: null });
});

addEventListener('click', event => {
  const href = event.target.closest?.('a[href^="#unit="]')?.hash;
  if (!href || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  goTo(byId.get(decodeURIComponent(href.slice('#unit='.length))));
});

// A selection that is dragged past the edge also ends in a click on the backdrop.
let pressedOnBackdrop = false;
drawer.addEventListener('mousedown', event => (pressedOnBackdrop = event.target === drawer));
drawer.addEventListener('click', event => pressedOnBackdrop && event.target === drawer && drawer.close());
