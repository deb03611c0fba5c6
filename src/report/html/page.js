// The page, top to bottom: what needs the reader comes first.

const inStates = (...states) => run.counts.reduce((sum, [state, n]) => sum + (states.includes(state) ? n : 0), 0);

const states = run.counts.map(([state, n]) => [state, `${number(n)} ${state}`, n]);

const overview = () => h('section', { id: 'overview' },
  h('h1', {}, run.plan, h('span', { class: 'quiet' }, ` → ${run.target}`)),
  h('p', { class: `headline ink ${run.tone}` }, run.headline),
  meter(states), legend(states),
  commands(run.next));

function totalsView() {
  const tile = (value, label, note) =>
    h('div', { class: 'card tile' }, h('span', { class: 'quiet' }, label), h('b', {}, value), h('span', { class: 'quiet' }, note));
  const landed = units.filter(unit => unit.state === 'merged' || unit.state === 'unchanged');
  const redone = landed.filter(unit => unit.tries.some(one => one.evidence)).length;
  const causes = run.groups.filter(group => group.kind !== 'blocked');
  const needy = causes.reduce((sum, group) => sum + group.units.length, 0);
  const blocking = inStates('blocked') > 0 ? `, blocking ${number(inStates('blocked'))} more` : '';
  return h('div', { class: 'tiles' },
    tile(`${number(landed.length)} of ${number(units.length)}`, 'Landed', redone > 0 && `${number(redone)} after a failed attempt`),
    tile(number(needy), 'Need you', needy > 0 && count(causes.length, 'cause') + blocking),
    run.cost && tile(run.cost, 'Cost', run.spending.slice(run.cost.length).replace(/^,? |[()]/g, '')),
    run.elapsed > 0 && tile(duration(run.elapsed), 'Time', `${count(run.timeline.runs.length, 'run')} since ${when(run.timeline.runs[0][0])}`));
}

const needs = h('div');
run.groups.forEach(group => group.units.forEach(id => (byId.get(id).group = group)));

// `members` are those of the group's units that the search has found. The card is about them alone.
function needView({ kind, title, finding, units: all, members, next }, index) {
  const [example] = members;
  const isWhole = members.length === all.length;
  const size = isWhole ? number(all.length) : `${number(members.length)} of ${number(all.length)}`;
  const evidence = kind === 'rejected' && example.tries.findLast(one => one.evidence)?.evidence;
  return h('article', { class: `card need ${kind}` },
    h('h3', {}, badge(kind), all.length > 1 ? `${size} × ${title}` : example.reason || title),
    links(members, innerWidth < 760 ? 2 : 6),
    commands(isWhole ? next : example.next),
    isWhole && finding && h('p', {}, `${count(finding[1], 'time')}: ${finding[0]}`),
    example.toAllow && h('pre', {}, example.toAllow),
    evidence && h('details', { open: index === 0 ? '' : null },
      h('summary', {}, all.length > 1 ? `Evidence from ${example.id}` : 'Evidence'), h('pre', {}, evidence)));
}

function drawNeeds(isFound) {
  const groups = run.groups
    .map(group => ({ ...group, members: group.units.map(id => byId.get(id)).filter(isFound) }))
    .filter(group => group.members.length > 0);
  some(refill(needs, groups.length === 0 && h('p', { class: 'quiet' }, 'No unit matches.')), groups, 8, needView);
}

const searchedText = unit => (unit.searched ??= [
  unit.id, unit.state, unit.commit, unit.reason, unit.text, unit.diff, unit.group?.key, unit.group?.title,
  ...unit.notes, ...unit.tries.map(one => one.evidence),
].join('\n').toLowerCase());

function search(query) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  const found = new Set(units.filter(unit => words.every(word => searchedText(unit).includes(word))));
  // The cards above the table come and go, and the table must stay where the reader has it.
  const before = table.node.getBoundingClientRect().top;
  drawNeeds(unit => found.has(unit));
  table.found = [...found];
  drawTable();
  if (scrollY > 0 && before < innerHeight) scrollBy(0, table.node.getBoundingClientRect().top - before);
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
const pullRequestsView = () => h('div', { class: 'card' },
  list(run.pullRequests.map(({ name, state, units: ids, url, branch, base, reason, problem }) => [
    h('b', {}, `${name}: `), `${state}, ${count(ids.length, 'unit')}, `,
    /^https?:\/\//.test(url) ? h('a', { href: url, rel: 'noreferrer' }, url) : h('code', {}, branch),
    ' into ', h('code', {}, base), reason && ` (${reason})`, problem && `. Not updated: ${problem}`,
  ])));

const sections = [
  run.groups.length > 0 && ['needs', 'Needs you', needs],
  run.outOfScope[1].length > 0 && ['out-of-scope', 'Out of scope', h('div', { class: 'card' }, h('p', {}, run.outOfScope[0]), list(run.outOfScope[1]))],
  ['totals', 'Totals', totalsView()],
  run.pullRequests.length > 0 && ['pull-requests', 'Pull requests', pullRequestsView()],
  units.length > 0 && ['graph', 'Graph', graphView()],
  run.timeline.lanes.length > 0 && ['timeline', 'Timeline', [timelineView(), sharesView()]],
  ['units', 'Units', table.node],
  run.flaky.length > 0 && ['flaky', 'Flaky', flakyView()],
  run.lessons.length > 0 && ['lessons', 'Lessons', lessonsView()],
].filter(Boolean);

document.title = `${run.plan}: ${inStates('merged', 'unchanged')} of ${units.length} landed`;
// These links leave the address alone, since it holds the search.
function sectionLink(id, attributes, title) {
  function click(event) {
    event.preventDefault();
    document.getElementById(id).scrollIntoView();
  }
  return h('a', { href: `#${id}`, click, ...attributes }, title);
}

refill(document.querySelector('nav'),
  sectionLink('units', { id: 'found' }), sections.map(([id, title]) => sectionLink(id, {}, title)));
refill(document.querySelector('main'),
  overview(),
  sections.map(([id, title, content]) => h('section', { id }, h('h2', {}, title), content)),
  h('footer', { class: 'quiet' }, `Written by fanout on ${when(run.written)}`));

const searchBox = document.getElementById('search');
searchBox.addEventListener('input', () => {
  remember({ search: searchBox.value });
  search(searchBox.value);
});
searchBox.addEventListener('keydown', event => event.key === 'Enter' && document.getElementById('units').scrollIntoView());
addEventListener('keydown', event => {
  if (event.key !== '/' || event.target instanceof HTMLInputElement || drawer.open) return;
  event.preventDefault();
  searchBox.focus();
});
document.getElementById('theme').addEventListener('click', () => {
  const root = document.documentElement.style;
  const isDark = root.colorScheme ? root.colorScheme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
  root.colorScheme = isDark ? 'light' : 'dark';
});

function followAddress() {
  // Closing the drawer changes nothing else, and must leave the page as the reader had it.
  if (addressWith({ unit: null }) !== table.drawnFor) {
    searchBox.value = setting('search') ?? '';
    search(searchBox.value);
  }
  showUnitOfAddress();
}

addEventListener('popstate', followAddress);
followAddress();
