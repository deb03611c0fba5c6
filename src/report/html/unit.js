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
    one.mishaps.map(text => h('div', { class: 'quiet' }, text)),
    one.evidence && h('details', { open: isLast ? '' : null }, h('summary', {}, 'Evidence'), h('pre', {}, one.evidence)));
}

function openUnit(unit) {
  const part = (title, content) => content && [h('h3', {}, title), content];
  const related = (title, list) => list.length > 0 && part(title, links(list, 12));
  const facts = [
    unit.commit && `commit ${unit.commit}`,
    unit.attempts > 0 && count(unit.attempts, 'attempt'),
    unit.millis > 0 && duration(unit.millis),
    unit.spending && `cost ${unit.spending}`,
  ];
  refill(drawer, h('div', { class: 'sheet' },
    h('div', { class: 'title' }, badge(unit.state), h('h2', { id: 'unit-name' }, unit.id),
      h('button', { click: () => drawer.close(), 'aria-label': 'Close' }, '✕')),
    unit.goal && h('p', {}, unit.goal),
    h('p', { class: 'quiet' }, facts.filter(Boolean).join(' · ')),
    unit.reason && h('p', { class: `why ${unit.state}` }, unit.reason),
    commands(unit.next),
    unit.tries.length > 0 && part('Attempts', h('ol', { class: 'tries' }, unit.tries.map(tryView))),
    part(unit.commit ? 'What landed' : 'Newest change', unit.withheld
      ? h('p', {}, 'Left out, because it may hold a secret. fanout show --diff prints it.')
      : unit.diff && diffView(unit.diff)),
    part('Contract', unit.text && h('pre', {}, unit.text)),
    related('Comes after', neighbours(run.before, unit.place)),
    related('Comes before', neighbours(after, unit.place))));
  if (!drawer.open) drawer.showModal();
  drawer.scrollTop = 0;
}

function followAddress() {
  const unit = byId.get(new URLSearchParams(location.hash.slice(1)).get('unit'));
  if (unit) openUnit(unit);
  else drawer.close();
}

addEventListener('hashchange', followAddress);
drawer.addEventListener('click', event => event.target === drawer && drawer.close());
drawer.addEventListener('close', () => {
  if (!drawer.open && location.hash.startsWith('#unit=')) history.pushState(null, '', location.href.split('#')[0]);
});
