// The page, top to bottom: what needs the reader comes first.

const inStates = (...states) => run.counts.reduce((sum, [state, n]) => sum + (states.includes(state) ? n : 0), 0);

function overview() {
  const tile = (value, label, note) =>
    h('div', { class: 'card tile' }, h('span', { class: 'quiet' }, label), h('b', {}, value), h('span', { class: 'quiet' }, note));
  const landed = units.filter(unit => unit.state === 'merged' || unit.state === 'unchanged');
  const redone = landed.filter(unit => unit.tries.some(one => one.evidence)).length;
  const causes = run.groups.filter(group => group.heading !== 'Blocked');
  const needy = causes.reduce((sum, group) => sum + group.units.length, 0);
  const blocking = inStates('blocked') > 0 ? `, blocking ${number(inStates('blocked'))} more` : '';
  const states = run.counts.map(([state, n]) => [state, `${number(n)} ${state}`, n]);
  return h('section', { id: 'overview' },
    h('h1', {}, run.plan, h('span', { class: 'quiet' }, ` → ${run.target}`)),
    h('p', { class: `headline ink ${run.tone}` }, run.headline),
    meter(states), legend(states),
    h('div', { class: 'tiles' },
      tile(`${number(landed.length)} of ${number(units.length)}`, 'Landed', redone > 0 && `${number(redone)} after a failed attempt`),
      tile(number(needy), 'Need you', needy > 0 && count(causes.length, 'cause') + blocking),
      run.cost && tile(run.cost, 'Cost', run.spending.slice(run.cost.length).replace(/^,? |[()]/g, '')),
      run.elapsed > 0 && tile(duration(run.elapsed), 'Time', `${count(run.timeline.runs.length, 'run')} since ${when(run.timeline.runs[0][0])}`)),
    commands(run.next));
}

const needs = h('div');

function drawNeeds(isFound) {
  const groups = run.groups
    .map(group => ({ ...group, members: group.units.map(id => byId.get(id)).filter(isFound) }))
    .filter(group => group.members.length > 0);
  const card = ({ heading, title, units: all, members, evidence, next }, index) => {
    const kind = heading === 'Rejected' ? 'rejected' : 'blocked';
    const size = members.length < all.length ? `${number(members.length)} of ${number(all.length)}` : number(all.length);
    return h('article', { class: `card need ${kind}` },
      h('h3', {}, badge(kind, heading.toLowerCase()), all.length > 1 ? `${size} × ${title}` : members[0].reason || title),
      links(members, 6),
      evidence && h('details', { open: index === 0 ? '' : null },
        h('summary', {}, all.length > 1 ? `Evidence from ${all[0]}` : 'Evidence'), h('pre', {}, evidence)),
      commands(next));
  };
  some(refill(needs, groups.length === 0 && h('p', { class: 'quiet' }, 'No unit matches.')), groups, 8, card);
}

function search(query) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  const text = unit => (unit.searched ??=
    [unit.id, unit.state, unit.commit, unit.reason, unit.text, unit.diff, ...unit.tries.map(one => one.evidence)].join('\n').toLowerCase());
  const found = new Set(units.filter(unit => words.every(word => text(unit).includes(word))));
  drawNeeds(unit => found.has(unit));
  drawTable({ found: [...found] });
  for (const [node, unit] of unitMarks) node.classList.toggle('faded', !found.has(unit));
  document.getElementById('found').textContent = words.length ? `${number(found.size)} found` : '';
}

const list = items => h('ul', { class: 'notes' }, items.map(item => h('li', {}, item)));
const lessonsView = () => h('div', { class: 'card' },
  list(run.lessons.map(([kind, text]) => [h('b', {}, `${kind}: `), text])),
  commands([{ command: run.lessonsCommand, purpose: 'print them as a file for the plan’s context' }]));
const flakyView = () => h('div', { class: 'card' },
  h('p', { class: 'quiet' }, 'These failed, then passed on the same files.'),
  list(run.flaky.map(([command, times]) => [`${times} × `, h('code', {}, command)])));

const sections = [
  run.groups.length > 0 && ['needs', 'Needs you', needs],
  units.length > 0 && ['graph', 'Graph', graphView()],
  run.timeline.lanes.length > 0 && ['timeline', 'Timeline', [timelineView(), sharesView()]],
  ['units', 'Units', table.node],
  run.flaky.length > 0 && ['flaky', 'Flaky', flakyView()],
  run.lessons.length > 0 && ['lessons', 'Lessons', lessonsView()],
].filter(Boolean);

document.title = `${run.plan}: ${inStates('merged', 'unchanged')} of ${units.length} landed`;
refill(document.querySelector('nav'),
  sections.map(([id, title]) => h('a', { href: `#${id}` }, title)), h('a', { id: 'found', href: '#units' }));
refill(document.querySelector('main'),
  overview(),
  sections.map(([id, title, content]) => h('section', { id }, h('h2', {}, title), content)),
  h('footer', { class: 'quiet' }, `Written by fanout on ${when(run.written)}`));

const searchBox = document.getElementById('search');
searchBox.addEventListener('input', () => search(searchBox.value));
searchBox.addEventListener('keydown', event => event.key === 'Enter' && document.getElementById('units').scrollIntoView());
addEventListener('keydown', event => {
  if (event.key !== '/' || event.target === searchBox || drawer.open) return;
  event.preventDefault();
  searchBox.focus();
});
document.getElementById('theme').addEventListener('click', () => {
  const root = document.documentElement.style;
  const isDark = root.colorScheme ? root.colorScheme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
  root.colorScheme = isDark ? 'light' : 'dark';
});
search(searchBox.value);
followAddress();
